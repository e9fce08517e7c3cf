"""What is known about the samples: their tables, variables and outcome."""
