"""The cases of tools/fuzz.py. Each module has `request(rng)`, which gives the arguments of a compile."""
