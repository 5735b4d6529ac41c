"""The fixed room that live tasks take: its accounts, its deadlocks, and how much is needed."""
