"""Decode attention over a paged KV cache, with online softmax, orchestrated in four ways."""
