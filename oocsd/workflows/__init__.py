"""One module for each command: open the data, run, and return plain findings."""
