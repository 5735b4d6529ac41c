"""Finds, among many regions, those near a given one."""
