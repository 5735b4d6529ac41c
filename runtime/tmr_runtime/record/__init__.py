"""What a run leaves: its calls and accesses, its events, its statistics and its token."""
