"""What a log says of time, for the exports that draw it. Only live tasks are remembered."""
