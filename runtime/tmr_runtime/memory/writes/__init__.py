"""Sees what a NumPy kernel writes, and keeps that back until its finish."""
