"""What is done to training rows to get predictions.

A ``Model`` is a formula and family bound to rows. A ``Procedure`` says how it is fitted: as it is
(``Plain``), under a penalty (``Penalised``), after selecting terms (``Selected``), or after a
choice among candidates (``BestOf``).
"""
