"""What hand-overs order. ``order`` is the answer, for which the other files are the steps."""
