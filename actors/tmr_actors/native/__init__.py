"""Builds a user's C++ and runs it in child processes.

Orchestrations are compiled against ``include/``, and kernels against ``kernel_include/``. ``host/``
has the two programs that load the results. The Python modules here are the other end of those.
"""
