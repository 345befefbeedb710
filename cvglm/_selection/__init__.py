"""Searches among a formula's terms, for many training sets at once. docs/methods.md has the method.

A *subset* is a mask over the ``T`` terms. A search runs on ``m`` training sets together, and asks
an evaluator for the deviance of each subset on each. The answer is an interval, which is narrowed
to a point only where a choice depends on it. So every pick is that of a search from scratch.
"""
