"""Where edges come from: the TensorMap, and the rules that consult it."""
