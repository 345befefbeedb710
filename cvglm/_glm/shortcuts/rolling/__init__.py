"""Windows that move forward in time, each solved from a fit of nearly the same rows.

The fit on all rows is no guide to an early or a short window. So the splits are cut into
*stretches*, each with an anchor of its own, and a stretch into *blocks* that are solved together.
"""
