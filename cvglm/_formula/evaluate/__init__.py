"""From syntax to expressions that can be evaluated for any training rows."""
