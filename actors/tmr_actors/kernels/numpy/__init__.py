"""Runs NumPy kernels. ``masking`` and ``swapping`` are for reruns, which infer what those read."""
