"""Functions of NumPy and Python that are simplest as plain Python. They are never run, but compiled as a user's are."""

from types import FunctionType

from lanewise.specializer.numpy.library import algebra, arrays, ordering, standard, statistics
from lanewise.specializer.numpy.library.registry import DEFINITIONS

__all__ = ["DEFINITIONS", "algebra", "arrays", "is_definition", "ordering", "standard", "statistics"]


def is_definition(function: FunctionType) -> bool:
    return (function.__module__ or "").startswith(f"{__name__}.")
