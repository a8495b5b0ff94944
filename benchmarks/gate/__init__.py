"""Edits to kernels, each timed and put through the gate."""
