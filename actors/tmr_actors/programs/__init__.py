"""What the orchestrator plays. Each kind of program is a file behind ``Program``."""
