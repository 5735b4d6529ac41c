"""What each command does, as a plain function. ``cli`` adds only options and printing."""
