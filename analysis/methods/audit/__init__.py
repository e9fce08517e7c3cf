"""Whether clusters are real, whoever made them."""
