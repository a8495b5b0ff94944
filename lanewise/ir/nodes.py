"""The loop IR: typed, immutable, structured.

Variables are mutable, scoped to their function, and keep one type; none is read before it is set. Every conversion
is an explicit CAST. Subscripts, extents, strides and loop bounds are i64. Expressions have no effects and stay
shallow (front ends spill long chains into variables), so passes may recurse. Names are users' text: an emitter
never prints one unescaped.

A front end produces only scalars. The fields and nodes marked "lowered" appear once a back end has planned.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from lanewise.ir.opcodes import Opcode
from lanewise.ir.types import I64, Type
from lanewise.status import Status


class Loc(NamedTuple):
    """A place in the source, counted from 1. `text` is how an access or a condition was written there."""

    line: int
    column: int
    text: str = ""


NOWHERE = Loc(0, 0)


@dataclass(frozen=True, slots=True)
class Expand:
    """Axis g of `source` is split into the view's axes `groups[g]`."""

    source: Buffer
    groups: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True)
class Collapse:
    """The axes `groups[g]` of `source` are merged into the view's axis g."""

    source: Buffer
    groups: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True)
class Transpose:
    """The view's axis k is axis `order[k]` of `source`."""

    source: Buffer
    order: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Slice:
    """One start and one step for each axis of `source`. A step of None picks one index and drops the axis."""

    source: Buffer
    starts: tuple[Expr, ...]
    steps: tuple[int | None, ...]


Origin: TypeAlias = Expand | Collapse | Transpose | Slice


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """A parameter, a local buffer, a table (with `contents`) or a view (with an `origin`). They compare by identity.

    A table is dense and read-only. It has no `Define`, and is in scope throughout a kernel.

    Element `indices` lies `offset + sum(index * stride)` elements into `root`. The layout's expressions hold no
    loads, and only variables that keep their value for as long as the buffer is in use.
    """

    name: str
    dtype: Type
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    offset: Expr
    align: int = 0  # promised for the base address, in bytes; 0 is no promise beyond the element's size
    origin: Origin | None = None
    loc: Loc = NOWHERE
    contents: tuple[int | float, ...] = field(default=(), repr=False)  # row by row; `dtype` holds each exactly

    @property
    def root(self) -> Buffer:
        buffer = self
        while buffer.origin:
            buffer = buffer.origin.source
        return buffer


@dataclass(frozen=True, slots=True)
class Const:
    """A value that `type` holds exactly. A vector has it in every lane, or one value a lane in a tuple."""

    value: int | float | tuple[int, ...]
    type: Type

    def __eq__(self, other: object) -> bool:
        # By spelling, so that 0.0 and -0.0 differ and NaN equals itself.
        return isinstance(other, Const) and self.type == other.type and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


@dataclass(frozen=True, slots=True)
class Var:
    name: str
    type: Type

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True, slots=True)
class Op:
    code: Opcode
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, slots=True)
class Select:
    """A scalar condition evaluates only the chosen side, so it guards loads. A vector one evaluates both."""

    condition: Expr
    then: Expr
    otherwise: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Load:
    """Reads one element; `type` has the buffer's dtype.

    Lowered: it reads `offset` elements past that element. A vector `type` reads consecutive memory from there, or, if
    `offset` is a vector, one element at each offset. Lanes outside `mask` touch no memory and read as 0.
    """

    buffer: Buffer
    indices: tuple[Expr, ...]
    type: Type
    loc: Loc = field(default=NOWHERE, compare=False)
    offset: Expr | None = None
    mask: Expr | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """A call of a pure function. One with several results stands only in an `Unpack`."""

    callee: Function
    args: tuple[Expr, ...]
    loc: Loc = field(default=NOWHERE, compare=False)

    @property
    def type(self) -> Type:
        return self.callee.results[0]


@dataclass(frozen=True, slots=True)
class Address:
    """The base address of a parameter, in bytes, for entry checks and alignment guards."""

    buffer: Buffer
    type: Type = I64


@dataclass(frozen=True, slots=True)
class Shuffle:
    """Lowered: lane k is lane `picks[k]` of the two vectors laid end to end."""

    first: Expr
    second: Expr
    picks: tuple[int, ...]
    type: Type


@dataclass(frozen=True, slots=True)
class Intrinsic:
    """Lowered: an operation of one kind of target, such as a thread's index, that only its emitter knows."""

    name: str
    args: tuple[Expr, ...]
    type: Type


Expr: TypeAlias = Const | Var | Op | Select | Load | Call | Address | Shuffle | Intrinsic


@dataclass(frozen=True, slots=True)
class Assign:
    target: Var
    value: Expr
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Unpack:
    targets: tuple[Var, ...]
    call: Call
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Store:
    """Writes `value`, which has the buffer's dtype. `offset` and `mask` are as in `Load`; lanes write in order."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr
    loc: Loc = NOWHERE
    offset: Expr | None = None
    mask: Expr | None = None
    streaming: bool = False  # lowered: bypass the cache; the address is aligned to the vector


@dataclass(frozen=True, slots=True)
class For:
    """`for var in range(start, stop, step)`. No other statement sets `var`, and only the body reads it.

    `label` is the loop's id: its path of source variables, numbered where they repeat, as in `r/c#2`. A loop that a
    step makes out of it adds `@` and a name. A step that knows the fewest and the most iterations gives them as
    `length`; the loop's bounds then neither wrap nor change while it runs.
    """

    var: Var
    start: Expr
    stop: Expr
    step: int
    body: Block
    label: str = ""
    loc: Loc = NOWHERE
    length: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class While:
    """`label` is as in `For`, with `while` in place of a variable."""

    condition: Expr
    body: Block
    label: str = ""
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block = ()
    loc: Loc = NOWHERE
    rare: bool = False  # `then` is seldom taken: worth a real branch, even in vector code


@dataclass(frozen=True, slots=True)
class Break:
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Continue:
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Return:
    """Leaves a helper with its results."""

    values: tuple[Expr, ...]
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Define:
    """Names a view, or makes a local buffer. Either lasts to the end of the enclosing block."""

    buffer: Buffer
    loc: Loc = NOWHERE
    zeroed: bool = True  # of a local buffer; lowering turns it off for scratch that is written first


@dataclass(frozen=True, slots=True)
class Check:
    """Ends the whole call with `status` unless `condition` holds."""

    condition: Expr
    status: Status
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Effect:
    """Lowered: an `Intrinsic` that is run for its effect, such as a barrier."""

    name: str
    args: tuple[Expr, ...] = ()
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Parallel:
    """Lowered: runs `body` once for each `thread` of a `team` of `threads`, side by side or one after another.

    Each has its own copy of every variable, so results leave through buffers.
    """

    threads: Expr
    thread: Var
    team: Var
    body: Block
    loc: Loc = NOWHERE


@dataclass(frozen=True, slots=True)
class Region:
    """Lowered: the code of one decision. Emitters carry `tag` into debug lines, so that the code can be found."""

    tag: int
    body: Block
    loc: Loc = NOWHERE


Stmt: TypeAlias = (
    Assign | Unpack | Store | For | While | If | Break | Continue | Return | Define | Check | Effect | Parallel | Region
)
Block: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A pure helper on values; every path ends in a `Return`. Functions compare by identity."""

    name: str
    params: tuple[Var, ...]
    results: tuple[Type, ...]
    body: Block
    loc: Loc = NOWHERE
    builtin: bool = False  # `sincos` or a routine of the math library: not the user's code
    cold: bool = False  # seldom called: kept out of line, and called one lane at a time
    can_fail: bool = False  # its last result is a status; unless that is 0, the others mean nothing


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    """The C ABI takes `params`, then `sizes`. No statement assigns either."""

    name: str
    params: tuple[Var | Buffer, ...]
    sizes: tuple[Var, ...]
    body: Block
    loc: Loc = NOWHERE
    results: int = 0  # so many of the last parameters are returned values: what they hold at the call is never used
    tensors: tuple[int, ...] = ()  # the places of the parameters that are values, which no store may change

    @property
    def values(self) -> frozenset[Var | Buffer]:
        """The tensors and the results: the kernel means each to have memory of its own."""
        places = *self.tensors, *range(len(self.params) - self.results, len(self.params))
        return frozenset(self.params[at] for at in places)

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(param for param in self.params if isinstance(param, Buffer))

    @property
    def scalars(self) -> tuple[Var, ...]:
        return tuple(param for param in self.params if isinstance(param, Var))
