"""Whether outcome differs between clusters."""
