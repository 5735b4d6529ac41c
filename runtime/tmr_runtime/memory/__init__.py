"""The bytes behind tensors, and how a kernel gets at them."""
