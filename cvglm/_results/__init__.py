"""What users get back: results, comparisons, their display and plots."""
