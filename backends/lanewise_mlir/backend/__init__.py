"""Emits upstream MLIR from the lowered loop IR that the CPU back end also uses, and lowers it with MLIR's passes."""
