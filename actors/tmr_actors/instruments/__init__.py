"""Who watches a run. Each is a file behind ``Instrument``."""
