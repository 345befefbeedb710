"""From the command's data file to a table."""
