"""``deps.json``: the graph as the device's runtime writes it."""
