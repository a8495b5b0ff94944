"""Runs a lowered graph: its kernels, its memory and its packed weights."""
