"""Which parameters a call may pass as one and the same array."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Set
from copy import copy
from itertools import combinations
from typing import Any

from lanewise.analysis.dependences import LoopMemory
from lanewise.ir import Block, Buffer, If, Kernel, Load, Store, While, walk


class InPlace(Set[frozenset[Buffer]]):
    """The pairs of an output and a parameter of its type and rank that no loop would carry a dependence between.

    Pairs grow quadratically, so each buffer has a mask instead, with a bit for every partner.
    """

    def __init__(self, buffers: Iterable[Buffer], outputs: Set[Buffer], loops: Iterable[LoopMemory]) -> None:
        self._bits = {buffer: 1 << at for at, buffer in enumerate(buffers)}
        self._families: dict[int, frozenset[Buffer]] = {}
        alike: dict[Hashable, int] = defaultdict(int)
        for buffer, bit in self._bits.items():
            alike[buffer.dtype, len(buffer.shape)] |= bit
        written = self._mask(outputs)
        self._partners = {
            buffer: alike[buffer.dtype, len(buffer.shape)] & (~bit if buffer in outputs else written)
            for buffer, bit in self._bits.items()
        }
        for memory in loops if self else ():
            for buffer, clashing in self.clashes(memory).items():
                self._partners[buffer] &= ~clashing

    @classmethod
    def _from_iterable(cls, pairs: Iterable[Any]) -> frozenset[Any]:
        """What the operators of a set give."""
        return frozenset(pairs)

    def __contains__(self, pair: object) -> bool:
        return isinstance(pair, Set) and len(pair) == 2 and self.may_be_one(*pair)

    def __iter__(self) -> Iterator[frozenset[Buffer]]:
        return (frozenset(pair) for pair in combinations(self._partners, 2) if self.may_be_one(*pair))

    def __len__(self) -> int:
        return sum(mask.bit_count() for mask in self._partners.values()) // 2

    def may_be_one(self, a: Buffer, b: Buffer) -> bool:
        return bool(self._partners.get(a, 0) & self._bits.get(b, 0))

    def copy(self) -> "InPlace":
        other = copy(self)
        other._partners = dict(self._partners)
        return other

    def separate(self, buffer: Buffer, others: Iterable[Buffer]) -> None:
        """Rules out being one array with any of `others`."""
        for other in others:
            if self.may_be_one(buffer, other):
                self._partners[buffer] &= ~self._bits[other]
                self._partners[other] &= ~self._bits[buffer]

    def family(self, buffer: Buffer) -> frozenset[Buffer]:
        """A parameter and its partners."""
        mask = self._partners[buffer] | self._bits[buffer]
        if mask not in self._families:
            self._families[mask] = frozenset(other for other, bit in self._bits.items() if mask & bit)
        return self._families[mask]

    def clashes(self, memory: LoopMemory) -> dict[Buffer, int]:
        """For each buffer that has any, the partners that the loop could carry a dependence to as one array."""
        used, written = self._mask(memory.by_root), self._mask(memory.written)
        at_risk = {
            root: risk
            for root in memory.by_root
            if (risk := self._partners.get(root, 0) & (used if root in memory.written else written))
        }
        sharing: dict[Hashable, int] = defaultdict(int)
        for root in at_risk:
            for partition in memory.partitions(root):
                sharing[partition] |= self._bits[root]
        for root in at_risk:
            for partition in memory.partitions(root):
                at_risk[root] &= ~sharing[partition]
        return {root: risk for root, risk in at_risk.items() if risk}

    def _mask(self, buffers: Iterable[Buffer]) -> int:
        return sum(self._bits.get(buffer, 0) for buffer in buffers)


NO_PAIRS = InPlace((), frozenset(), ())


def keep_values(kernel: Kernel, outputs: Set[Buffer], in_place: InPlace) -> None:
    """Lets a tensor or a result share an array only where that changes no value: one is read, then the other written.

        for i: a[i] = x[i] + 1      `x` may be `b`, but not `a`
        for i: b[i] = x[i] * 2

    No `for` loop carries anything between a pair that is left, so it is enough to follow one iteration.
    """
    if not (values := kernel.values):
        return

    def separate(buffer: Buffer, others: Iterable[Buffer]) -> None:
        in_place.separate(buffer, (other for other in others if buffer in values or other in values))

    # For each output that may have been written, the buffer that it is still just a copy of, if any.
    def note(written: dict[Buffer, Buffer | None], output: Buffer, source: Buffer | None) -> None:
        if output in outputs:
            written[output] = source if written.get(output, source) is source else None

    def follow(block: Block, written: dict[Buffer, Buffer | None]) -> None:
        for stmt in block:
            for output in walk.stored_in(stmt.body) if isinstance(stmt, While) else ():
                note(written, output, None)
            for root in {load.buffer.root for load in walk.loads(*walk.operands(stmt))}:
                separate(root, (output for output, source in written.items() if source is not root))
            if isinstance(stmt, Store):
                note(written, stmt.buffer.root, _copied(stmt))
            elif isinstance(stmt, If):
                follow(stmt.otherwise, otherwise := dict(written))
                follow(stmt.then, written)
                for output, source in otherwise.items():
                    note(written, output, source)
            else:
                for inner in walk.blocks(stmt):
                    follow(inner, written)

    for output in outputs:
        separate(output, outputs)
    follow(kernel.body, {})


def _copied(store: Store) -> Buffer | None:
    """The buffer with which, as one array, the store would change nothing."""
    if isinstance(store.value, Load) and store.value.indices == store.indices and not store.buffer.origin:
        return store.value.buffer
    return None
