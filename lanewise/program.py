"""A kernel on its way through the passes, with what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from lanewise.analysis.access import Site, by_root
from lanewise.analysis.facts import Facts
from lanewise.analysis.in_place import InPlace
from lanewise.ir import Buffer, Check, Kernel, Var
from lanewise.safety import entry


@dataclass(frozen=True)
class Program:
    """A kernel that is safe to run once `entry_checks` have passed, in order, and what is known about it.

    `kernel` is normalized: bound sizes are constants, accumulating loops are innermost, and accumulators are
    variables. Its loops keep the variables and labels that they have in `source`; a loop with no label belongs to
    the dry run that checks indices before anything is written. Parameters overlap no output, except that each pair
    in `in_place` may be one and the same array. `fused` maps the variable of each loop that was merged into an
    earlier one to that loop's variable.
    """

    source: Kernel
    kernel: Kernel
    first_checks: tuple[Check, ...]
    outputs: frozenset[Buffer]
    in_place: InPlace
    fused: Mapping[Var, Var]
    facts: Facts

    @cached_property
    def entry_checks(self) -> tuple[Check, ...]:
        """`first_checks`, then one for each pair of dense buffers that must not overlap: there may be very many."""
        return *self.first_checks, *entry.dense_checks(self.kernel, self.outputs, self.in_place)

    @cached_property
    def sites_by_root(self) -> Mapping[Buffer, list[Site]]:
        return by_root(self.kernel.body)
