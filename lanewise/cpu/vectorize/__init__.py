"""Widens scalar loops into vector code."""
