"""Searches for a faster schedule on this machine. It knows no step and no recipe by name. See docs/tune.md."""
