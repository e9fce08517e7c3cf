"""Published versions: their folders, their differences and their index."""
