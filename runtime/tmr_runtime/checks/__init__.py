"""The checker. It works from a recording of a run, by ordering, and never steers anything."""
