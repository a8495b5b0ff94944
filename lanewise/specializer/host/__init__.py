"""The Python side of a call: arguments go in, arrays are allocated, and results and exceptions come out."""
