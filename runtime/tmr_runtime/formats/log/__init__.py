"""The log: one structlog event for every step of a run, stored as JSON Lines."""
