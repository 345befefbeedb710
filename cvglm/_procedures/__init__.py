"""What is done to training rows to get predictions.

A ``Model`` is a formula and family bound to rows. A ``Procedure`` says how it is fitted: as it is
(``Plain``), or after a choice among candidates (``BestOf``).
"""
