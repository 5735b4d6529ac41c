"""Many runs of one program: witnesses for its findings, seeded schedules, and shrinking."""
