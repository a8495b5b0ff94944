"""Writes a kernel's loops in the languages of the peers, without any part of Lanewise."""
