"""Where the runs of an analysis go: this process, other processes, or any executor."""
