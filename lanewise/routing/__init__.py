"""What the router ranks targets by: `workload` sizes up a program, and `cost` prices it."""
