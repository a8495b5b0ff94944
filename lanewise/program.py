"""A kernel on its way through the passes, with what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from lanewise.analysis.access import Site, by_root
from lanewise.analysis.facts import Facts
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.ranges import Ranges
from lanewise.ir import Block, Buffer, Check, Expr, Kernel, Var
from lanewise.options import Options
from lanewise.safety import entry


@dataclass(frozen=True)
class Program:
    """After the shared passes, `kernel` is safe to run once `entry_checks` have passed, in order.

    It is then normalized: bound sizes are constants, accumulating loops are innermost, and accumulators are
    variables. Its loops keep the variables and labels that they have in `source`. Parameters overlap no output, except
    that each pair in `in_place` may be one and the same array. `fused` maps the variable of each loop that was merged
    into an earlier one to that loop's variable.
    """

    source: Kernel
    kernel: Kernel
    options: Options
    first_checks: tuple[Check, ...] = ()
    promises: tuple[Expr, ...] = ()  # the kernel's asserts
    outputs: frozenset[Buffer] = frozenset()
    in_place: InPlace = field(default_factory=lambda: InPlace((), frozenset(), ()))
    fused: Mapping[Var, Var] = field(default_factory=dict)
    known_facts: Facts | None = None

    @property
    def strict(self) -> bool:
        return self.options.math == "strict"

    @property
    def ranges(self) -> Ranges:
        return Ranges(frozenset(self.kernel.sizes))

    def with_body(self, body: Block) -> "Program":
        """Facts are worked out again, unless nothing has changed."""
        return (
            self
            if body == self.kernel.body
            else replace(self, kernel=replace(self.kernel, body=body), known_facts=None)
        )

    @cached_property
    def facts(self) -> Facts:
        return self.known_facts or Facts(self.kernel.body, self.kernel.sizes, self.promises, self.strict)

    @cached_property
    def entry_checks(self) -> tuple[Check, ...]:
        """`first_checks`, then one for each pair of dense buffers that must not overlap: there may be very many."""
        return *self.first_checks, *entry.dense_checks(self.kernel, self.outputs, self.in_place)

    @cached_property
    def sites_by_root(self) -> Mapping[Buffer, list[Site]]:
        return by_root(self.kernel.body)
