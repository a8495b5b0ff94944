"""Replaces the operations that a target lacks with routines written in the kernel language. See docs/math.md."""

from lanewise.mathlib.expansion import Features, expand, expand_expression, expand_function

__all__ = ["Features", "expand", "expand_expression", "expand_function"]
