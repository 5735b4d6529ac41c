"""Reads a folder that PyPTO built. ``folder.py`` tells its layout, and puts the rest together."""
