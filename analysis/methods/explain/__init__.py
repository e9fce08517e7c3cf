"""What sets clusters apart."""
