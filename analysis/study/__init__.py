"""One study: its files, its data, its results by name and its decisions."""
