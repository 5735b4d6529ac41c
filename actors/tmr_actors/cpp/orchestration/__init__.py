"""A program that is a C++ orchestration. Each message of its child process becomes a call."""
