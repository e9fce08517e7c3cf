"""The public calls that join the data, and the record of its preparation, to the methods."""
