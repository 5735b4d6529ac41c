"""When and where tasks run: their states, the cores, and virtual costs."""
