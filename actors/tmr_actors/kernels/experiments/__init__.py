"""Runners that call a NumPy kernel several times, to learn what it reads."""
