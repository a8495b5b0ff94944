"""Chooses how each nest runs on a GPU."""
