"""From tables to matrices, by steps that are fitted once and apply to new samples too."""
