"""Many splits' fits from one, each with a check that it is exact. docs/methods.md has the algebra.

A shortcut never guesses. A split that it cannot certify is marked unsolved, and the caller fits it
by itself. Shapes are written with ``n`` rows, ``p`` coefficients and ``B`` splits. Rows and splits
run along the last axis, where numpy is quickest. Lengths on the predictor's scale are in *linear
ranges*: the distance over which the link stays close to a low polynomial, such as 1 for the log.
"""
