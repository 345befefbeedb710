"""The validation loop, and what it says about its fits."""
