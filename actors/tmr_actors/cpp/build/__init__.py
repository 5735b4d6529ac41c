"""Compiles C++, with a hook before each load and store, and caches the results."""
