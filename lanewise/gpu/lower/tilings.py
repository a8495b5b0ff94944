"""The tiled kernels, which differ from one back end to another."""

from collections.abc import Callable
from dataclasses import dataclass

from lanewise import ir
from lanewise.analysis.contraction import Contraction
from lanewise.gpu.lower.contraction import tiled_steps
from lanewise.gpu.lower.nests import Nest
from lanewise.gpu.lower.recipes import Recipes


@dataclass(frozen=True)
class Tilings:
    """Each gives the host's steps. Its last argument computes the same with no tiles."""

    elementwise: Callable[[Recipes, Nest, ir.Block], ir.Block] = lambda recipes, nest, otherwise: otherwise
    contraction: Callable[[Recipes, Contraction, ir.Block], ir.Block] = tiled_steps
