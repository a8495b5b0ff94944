"""Runs a function's syntax tree on symbolic values. What is known is done now, and the rest becomes the kernel."""
