"""Runs C++ kernels in a child process, and turns what it reports into accesses."""
