"""Finds the groups that one change would remove together, and that change."""
