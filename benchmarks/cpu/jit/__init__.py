"""`lanewise.jit` against Numba, on the same source."""
