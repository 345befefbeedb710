"""How predictions are scored: ``Predictions``, the ``Metric``s that read them, and their spread."""
