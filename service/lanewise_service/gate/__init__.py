"""The gate: compiles kernels, and compares their decisions with a baseline. See docs/gate.md."""
