"""Chrome's JSON trace format, which Perfetto opens."""
