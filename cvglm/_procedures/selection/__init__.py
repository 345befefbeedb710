"""Procedures that choose their terms on the training rows, and then fit what they chose."""
