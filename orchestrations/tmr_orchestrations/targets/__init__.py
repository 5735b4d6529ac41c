"""What a command can be pointed at. Each kind of target is a file."""
