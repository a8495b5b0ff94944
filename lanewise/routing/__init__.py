"""Picks one of several candidate targets: `workload` sizes up a program, `cost` prices it, `router` chooses."""
