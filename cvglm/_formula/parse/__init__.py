"""From formula text to a syntax tree, and to a list of terms."""
