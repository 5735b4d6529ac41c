"""What the host does for a program with several launches: their order, and their memory."""
