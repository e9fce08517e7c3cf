"""Where replicates run: tasks, workers, the cache and progress."""
