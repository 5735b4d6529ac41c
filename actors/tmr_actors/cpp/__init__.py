"""All of C++: building it, and the two child processes that run it.

``orchestration/`` and ``kernels/`` each talk to one of those. ``child/`` has their source, and
``include/`` the headers against which a user's source is compiled.
"""
