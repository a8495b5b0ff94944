"""The buffers in scope, and loads and stores: plain, masked, gathered and scattered."""

from dataclasses import dataclass, field

from lanewise import ir
from lanewise.ir import build
from lanewise_mlir.backend import memrefs
from lanewise_mlir.backend.memrefs import Evaluate, MemRef, MemRefType
from lanewise_mlir.backend.operations import sized, unsized
from lanewise_mlir.backend.syntax import Body, sized_type, stored_type, vector_of

_ALIGNED = "{alignment = 64 : i64}"


@dataclass
class Memory:
    """A view that is out of scope, because a guard ended after it, is reached through its root."""

    body: Body
    evaluate: Evaluate
    named: dict[ir.Buffer, MemRef] = field(default_factory=dict)
    flat: dict[ir.Buffer, MemRef] = field(default_factory=dict)
    stack: dict[ir.Buffer, MemRef] = field(default_factory=dict)  # and tables: all stand at the function's top

    def inner(self) -> "Memory":
        """For a nested region."""
        return Memory(self.body, self.evaluate, dict(self.named), dict(self.flat), self.stack)

    def find(self, buffer: ir.Buffer) -> MemRef | None:
        return self.named.get(buffer) or self.stack.get(buffer)

    def root(self, buffer: ir.Buffer) -> MemRef:
        return self.stack.get(buffer.root) or self.named[buffer.root]

    def define_view(self, view: ir.Buffer) -> None:
        source = view.origin and self.find(view.origin.source)
        kept = source and memrefs.viewed(self.body, source, view, self.evaluate)
        self.named[view] = kept or memrefs.reinterpreted(self.body, self.root(view), view, self.evaluate)

    def define_on_stack(self, buffer: ir.Buffer) -> None:
        type_ = MemRefType.dense(buffer.dtype, [build.integer_value(extent) or 1 for extent in buffer.shape])
        self.stack[buffer] = MemRef(self.body.at_top(f"memref.alloca() {_ALIGNED} : {type_}", buffer.name), type_)

    def define_table(self, table: ir.Buffer, symbol: str) -> None:
        type_ = MemRefType.of(table)
        self.stack[table] = MemRef(self.body.at_top(f"memref.get_global @{symbol} : {type_}", table.name), type_)

    def define_on_heap(self, buffer: ir.Buffer, is_wanted: ir.Expr) -> MemRef:
        """It is empty unless `is_wanted`, which is what makes its extents valid."""
        type_ = MemRefType.dense(buffer.dtype, [None, *(extent or None for extent in MemRefType.of(buffer).shape[1:])])
        dynamic = (extent for extent, known in zip(buffer.shape, type_.shape, strict=True) if known is None)
        extents = ", ".join(self.evaluate(build.select(is_wanted, extent, build.ZERO)) for extent in dynamic)
        self.named[buffer] = MemRef(
            self.body.value(f"memref.alloc({extents}) {_ALIGNED} : {type_}", buffer.name), type_
        )
        return self.named[buffer]

    def address(self, buffer: ir.Buffer) -> str:
        root = self.root(buffer)
        return self.body.value(f"memref.extract_aligned_pointer_as_index {root.name} : {root.type} -> index")

    def load(self, load: ir.Load) -> str:
        body, type_, stored = self.body, load.type, stored_type(load.type)
        place, types = self._place(load, type_.lanes)
        if type_.lanes == 1:
            value = body.value(f"memref.load {place} : {types}")
        elif not load.mask and not is_gather(load):
            value = body.value(f"vector.load {place} : {types}, {stored}")
        else:
            zeros = self._as_stored(body.constant(build.const(0, type_)), type_)
            operands = (
                f"{place}, {self._mask(load, type_)}, {zeros} : {types}, {vector_of('i1', type_.lanes)}, {stored}"
            )
            value = body.value(f"vector.{'gather' if is_gather(load) else 'maskedload'} {operands} into {stored}")
        if type_.is_bool:
            return body.value(
                f"arith.cmpi ne, {value}, {body.constant(build.const(0, ir.U8.widened(type_.lanes)))} : {stored}"
            )
        if type_.is_storage:
            return body.value(f"arith.bitcast {value} : {stored} to {sized_type(type_)}")
        return unsized(body, value, type_)

    def store(self, store: ir.Store) -> None:
        body, type_ = self.body, store.value.type
        value, stored = self._as_stored(self.evaluate(store.value), type_), stored_type(type_)
        place, types = self._place(store, type_.lanes)
        if type_.lanes == 1:
            body.do(f"memref.store {value}, {place} : {types}")
        elif not store.mask and not is_gather(store):
            alignment = min(type_.itemsize * type_.lanes, 64)
            hints = f" {{alignment = {alignment} : i64, nontemporal = true}}" if store.streaming else ""
            body.do(f"vector.store {value}, {place}{hints} : {types}, {stored}")
        else:
            operands = f"{place}, {self._mask(store, type_)}, {value} : {types}, {vector_of('i1', type_.lanes)}"
            body.do(f"vector.{'scatter' if is_gather(store) else 'maskedstore'} {operands}, {stored}")

    def _as_stored(self, value: str, type_: ir.Type) -> str:
        if not (type_.is_bool or type_.is_storage):
            return sized(self.body, value, type_)
        name = "extui" if type_.is_bool else "bitcast"
        return self.body.value(f"arith.{name} {value} : {sized_type(type_)} to {stored_type(type_)}")

    def _mask(self, access: ir.Load | ir.Store, type_: ir.Type) -> str:
        return self.evaluate(access.mask or build.const(True, ir.BOOL.widened(type_.lanes)))

    def _flat(self, root: ir.Buffer) -> MemRef:
        if root not in self.flat:
            self.flat[root] = memrefs.flattened(self.body, self.root(root))
        return self.flat[root]

    def _place(self, access: ir.Load | ir.Store, lanes: int) -> tuple[str, str]:
        """The memref with its subscripts, and their types."""
        memref, offset = self.find(access.buffer), access.offset or build.ZERO
        if memref and offset == build.ZERO and (lanes == 1 or _runs_along_rows(access, memref.type, lanes)):
            return f"{memref.name}[{', '.join(map(self.evaluate, access.indices))}]", str(memref.type)
        flat, first = self._flat(access.buffer.root), build.flat_index(access.buffer, access.indices)
        if is_gather(access):
            place = f"{flat.name}[{self.evaluate(first)}] [{self.evaluate(offset)}]"
            return place, f"{flat.type}, {sized_type(offset.type)}"
        return f"{flat.name}[{self.evaluate(build.add(first, offset))}]", str(flat.type)


def is_gather(access: ir.Load | ir.Store) -> bool:
    return access.offset is not None and access.offset.type.lanes > 1


def _runs_along_rows(access: ir.Load | ir.Store, type_: MemRefType, lanes: int) -> bool:
    """Whether the vector's lanes are neighbours on the last axis, rather than running on into the next row."""
    first, extent = build.integer_value(access.indices[-1]), type_.shape[-1]
    if type_.strides[-1] != 1:
        return False
    return len(type_.shape) == 1 or (first is None if extent is None else (first or 0) + lanes <= extent)
