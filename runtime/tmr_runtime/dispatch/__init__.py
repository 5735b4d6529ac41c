"""When and where tasks run: their lives, the cores, virtual costs, and replay tokens."""
