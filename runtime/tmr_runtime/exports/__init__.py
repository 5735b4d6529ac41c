"""Formats that are only written, each converted from a log."""
