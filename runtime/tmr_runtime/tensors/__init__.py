"""Tensors as descriptors: buffers, views of them, and element types."""
