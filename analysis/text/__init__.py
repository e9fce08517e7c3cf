"""The computed sentences. Each must be true whatever was found."""
