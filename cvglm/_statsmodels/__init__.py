"""statsmodels' fits in, and its results out. statsmodels is imported only when one is needed."""
