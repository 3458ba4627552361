"""R-style formulas. `syntax` and `terms` read one, for `fit` and `Scenario` alike, and run nothing.

The rest computes a formula's columns for `fit`. There, as in R, a formula is code.
"""
