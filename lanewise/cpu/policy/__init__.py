"""Chooses the schedule for a CPU."""
