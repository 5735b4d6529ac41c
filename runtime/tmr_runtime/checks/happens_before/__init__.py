"""What orders a run's calls, which every check asks."""
