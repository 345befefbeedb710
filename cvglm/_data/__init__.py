"""From tables and files to columns."""
