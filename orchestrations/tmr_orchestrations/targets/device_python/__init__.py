"""Reads the Python that users write for the device: scene tests, and PyPTO's build folders.

That code expects simpler to be installed, may import torch, and draws random numbers. So it is run
in a process of its own, with stand-ins for simpler, and only a list of ``ChipRun`` comes back.
"""
