"""What NumPy's scalars, arrays and functions mean, as statements of a kernel. Nothing here reads Python's syntax."""
