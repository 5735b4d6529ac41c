"""A program that is a C++ orchestration, run in a child process.

``program`` turns each of the child's messages into a call, with the help of ``tensors`` for its
addresses, ``tasks`` for its submits and ``elements`` for its reads and writes.
"""
