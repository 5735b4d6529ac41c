"""A ``deps.json``, as the device would have written it for a logged run."""
