"""From notebooks to a rendered page."""
