"""The geometry of strided views: which elements they hold, and whether two meet."""
