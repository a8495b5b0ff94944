"""Writes random valid kernels. `support.random_kernels` is the way in."""
