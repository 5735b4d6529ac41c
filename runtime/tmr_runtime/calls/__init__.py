"""What an orchestration does, as records: how they are gathered, numbered and validated."""
