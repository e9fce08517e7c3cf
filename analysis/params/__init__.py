"""What the user asked for: the settings, and the params file."""
