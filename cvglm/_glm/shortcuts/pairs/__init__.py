"""Ranks pairs of rows by the fit that leaves both out. docs/auc.md has the algebra.

A pair's *gap* is its first row's predictor less its second's, and its *order* is the sign of that.
"""
