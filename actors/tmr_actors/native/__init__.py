"""Builds a user's C++ and runs it in a child process.

``include/`` is the API that their source is compiled against, and ``host/`` is the program that
loads the result and passes its calls on. The Python modules here are the other end of that.
"""
