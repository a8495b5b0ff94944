"""Vector expressions in C++, on the templates of `support`.

A bool vector is a mask of signed integers. An expression gives it the width that its use needs; variables all have
`mask_bits`, the width that the kernel uses most.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.codegen.cfamily import Code, Precedence, Printer
from lanewise.codegen.cfamily.code import call, infix, prefix
from lanewise.codegen.cfamily.expressions import OPERATORS
from lanewise.ir import Opcode, build, walk
from lanewise.ir.dots import DOTS
from lanewise.ir.vectors import splat
from lanewise_cpu.cpp.support import Support

_WRAPPING = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL)
_OPERATORS = OPERATORS | {Opcode.SHL: "<<", Opcode.SHR: ">>"}
_FUNCTIONS = {Opcode.SQRT: "sqrt", Opcode.FLOOR: "floor", Opcode.CEIL: "ceil", Opcode.ROUND: "rint", Opcode.FMA: "fma"}
_ON_BOOLS = {Opcode.ADD: Opcode.OR, Opcode.MAX: Opcode.OR, Opcode.MUL: Opcode.AND, Opcode.MIN: Opcode.AND}


class VectorPrinter(Printer):
    def __init__(self, body: ir.Block, support: Support, has_fma: bool) -> None:
        parts = walk.expressions([*body, *(stmt for callee in walk.callees(body) for stmt in callee.body)])
        vectors = [part for part in parts if part.type.lanes > 1]
        super().__init__(str(type_.widened(n)) for n in {v.type.lanes for v in vectors} for type_ in ir.TYPES.values())
        compared = Counter(walk.operands(part)[0].type.bits for part in vectors if _compares_numbers(part))
        self.mask_bits = max(compared, key=compared.__getitem__, default=32)
        self.support, self.has_fma = support, has_fma
        self.aliases: dict[str, str] = {}
        if vectors:
            support.need("vector")

    def type_name(self, type_: ir.Type) -> str:
        if type_.lanes == 1:
            return super().type_name(type_)
        lane = ir.Type("i", self.mask_bits) if type_.is_bool else type_.element
        self.aliases[str(type_)] = f"using {type_} = lw_vec<{self.type_name(lane)}, {type_.lanes}>;"
        return str(type_)

    def value(self, expr: ir.Expr) -> Code:
        return super().value(expr) if expr.type.lanes == 1 else self.expression(expr)

    def operation(self, op: ir.Op) -> Code:
        if op.code is Opcode.MULADD:
            a, b, c = op.args
            fuses = self.has_fma and op.type.is_float
            unfused = build.op(Opcode.ADD, build.op(Opcode.MUL, a, b), c)
            return self.expression(replace(op, code=Opcode.FMA) if fuses else unfused)
        if op.code is Opcode.POPCOUNT:
            element = self.type_name(op.type)
            return self._template("count_ones", self.expression(op.args[0]), of=f"{element}, {element}")
        return super().operation(op)

    def vector_expression(self, expr: ir.Expr) -> Code:
        match expr:
            case ir.Op(Opcode.ANY, (mask,)):
                self.support.need("operator", op="|")
                return self._template("any", self.mask(mask, self._natural_bits(mask)))
            case ir.Op(Opcode.EXTRACT, (vector, lane)):
                value = Code(f"{self.expression(vector).at_least(Precedence.ATOM)}[{self.value(lane)}]")
                return infix(value, "!=", Code("0")) if expr.type.is_bool else value
            case ir.Op(Opcode.MULADD):
                return self.operation(expr)
            case ir.Call(callee, args):
                return call(self.name(callee), *map(self.value, args))
            case ir.Select(condition, then, otherwise) if condition.type.lanes == 1:
                parts = (self.expression(part).at_least(Precedence.LOGIC) for part in (condition, then, otherwise))
                return Code("{} ? {} : {}".format(*parts), Precedence.CHOICE)
        return self.mask(expr, self.mask_bits) if expr.type.is_bool else self._numbers(expr)

    def _numbers(self, expr: ir.Expr) -> Code:
        element = expr.type.element
        match expr:
            case ir.Const(tuple(values)):
                lanes = ", ".join(str(self.value(ir.Const(value, element))) for value in values)
                return self._template("lanes", f"{{{lanes}}}", of=self.type_name(element))
            case ir.Const(value):
                return call(self.type_name(expr.type), self.value(ir.Const(value, element)))
            case ir.Load():
                return self._load(expr)
            case ir.Select(condition, then, otherwise):
                sides = map(self.expression, (then, otherwise))
                return self._template("select", self.mask(condition, element.bits), *sides)
            case ir.Shuffle(first, second):
                return self._shuffle(expr, self.expression(first), self.expression(second))
        assert isinstance(expr, ir.Op), expr
        return self._operation(expr)

    def _operation(self, op: ir.Op) -> Code:
        first, type_ = op.args[0], op.type
        match op.code:
            case Opcode.SPLAT:
                return call(self.type_name(type_), self.value(first))
            case Opcode.INSERT:
                return self._template("insert", *map(self.value, op.args))
            case Opcode.CAST if first.type.is_bool:
                return self._numbers(ir.Select(first, build.const(1, type_), build.const(0, type_), type_))
            case Opcode.BITCAST if self.type_name(first.type.element) == self.type_name(type_.element):
                return self.expression(first)
            case Opcode.CAST if (load := _whole_load(first)) and first.type.bits < type_.bits:
                of = f"{self.type_name(type_.element)}, {type_.lanes}"
                return self._template("load_as", f"&{self.element(load)}", of=of)
            case Opcode.CAST | Opcode.BITCAST | Opcode.TO_INT:
                name = "truncate" if op.code is Opcode.TO_INT else op.code.name.lower()
                return self._template(name, self.expression(first), of=self.type_name(type_.element))
            case Opcode.ABS:
                return self._magnitude(type_, self.expression(first))
            case Opcode.POPCOUNT:
                return self._template("popcount", self.expression(first))
            case Opcode.NEG | Opcode.NOT:
                return self._prefix("-" if op.code is Opcode.NEG else "~", self.expression(first))
            case Opcode.SHL | Opcode.SHR if not isinstance(count := op.args[1], ir.Const):
                # A lane whose result is not used may have any count.
                count = build.op(Opcode.AND, count, build.const(type_.bits - 1, type_))
                return self._infix(op.code, self.expression(first), self.expression(count))
        args = list(map(self.expression, op.args))
        if op.code in _OPERATORS:
            return self._infix(op.code, *args)
        if op.code in DOTS:
            return call(self.support.need_dot(op.code), *args)
        return self._function(op.code, type_, args)

    def _magnitude(self, type_: ir.Type, value: Code) -> Code:
        if type_.is_float:
            self.support.need("operator", op="&")
            return self._template("fabs", value)
        if not type_.is_signed:
            return value
        self.support.need("prefix_operator", op="-")
        self.support.need("extreme", name="max", op=">")
        return self._template("abs", value)

    def _function(self, code: Opcode, type_: ir.Type, args: Sequence[Code]) -> Code:
        name = _FUNCTIONS.get(code, code.name.lower())
        if code in _FUNCTIONS:
            self.support.need("function", name=name)
        else:
            self.support.need("extreme", name=name, op={Opcode.MIN: "<", Opcode.MAX: ">"}[code])
        if type_.is_float:
            self.support.need_instructions(name, type_.bits)
        if type_.is_float and code not in _FUNCTIONS:
            self.support.need("comparison", op="!=")
            self.support.need("nan_extreme", name=name)
            name += "_or_nan"
        return call(f"lw_{name}", *args)

    def mask(self, expr: ir.Expr, bits: int) -> Code:
        """A bool vector, in lanes of so many bits."""
        lanes = ir.Type("i", bits, expr.type.lanes)
        if (own := self._own_bits(expr)) not in (None, bits):
            return self._template("cast", self.mask(expr, own or bits), of=self.type_name(lanes.element))
        match expr:
            case ir.Const(value):
                return self._numbers(ir.Const(-1 if value else 0, lanes))
            case ir.Load():
                return self.mask(_nonzero(replace(expr, type=ir.U8.widened(lanes.lanes))), bits)
            case ir.Shuffle(first, second):
                return self._shuffle(expr, self.mask(first, bits), self.mask(second, bits))
            case ir.Select(condition, then, otherwise) if condition.type.lanes > 1:
                return self._template("select", *(self.mask(part, bits) for part in (condition, then, otherwise)))
            case ir.Op():
                return self._mask_operation(expr, lanes)
        return self.expression(expr)

    def _mask_operation(self, op: ir.Op, lanes: ir.Type) -> Code:
        first, bits = op.args[0], lanes.bits
        if _compares_numbers(op):
            if op.code is Opcode.ISNAN:
                self.support.need("comparison", op="!=")
                return self._template("isnan", self.expression(first))
            if op.code is Opcode.CAST:
                return self.mask(_nonzero(first), bits)
            return self._infix(op.code, *map(self.expression, op.args))
        match op.code:
            case Opcode.SPLAT:
                return call(self.type_name(lanes), prefix("-", call("int", self.expression(first))))
            case Opcode.INSERT:
                lane = prefix("-", call("int", self.expression(op.args[2])))
                return self._template("insert", self.mask(first, bits), self.value(op.args[1]), lane)
            case Opcode.NOT:
                return self._prefix("~", self.mask(first, bits))
            case Opcode.CAST | Opcode.BITCAST | Opcode.ABS:
                return self.mask(first, bits)
        args = [self.mask(arg, bits) for arg in op.args]
        is_ordering = op.code in ir.COMPARISONS  # true is -1, so below false
        return self._infix(_ON_BOOLS.get(op.code, op.code), *(reversed(args) if is_ordering else args))

    def _own_bits(self, expr: ir.Expr) -> int | None:
        """The width that a mask comes in, unless it can be made in any."""
        if isinstance(expr, ir.Op) and _compares_numbers(expr):
            return expr.args[0].type.bits
        is_chosen = isinstance(expr, ir.Select) and expr.condition.type.lanes == 1
        return self.mask_bits if is_chosen or isinstance(expr, ir.Var | ir.Call) else None

    def _natural_bits(self, mask: ir.Expr) -> int:
        return self._own_bits(mask) or self.mask_bits

    def _load(self, load: ir.Load) -> Code:
        if load.offset and load.offset.type.lanes > 1:
            return self._template("gather", *self._scattered(load, load.offset), self._active(load, load.type))
        if load.mask:
            return self._template("load_where", f"&{self.element(load)}", self._active(load, load.type))
        return self._template("load", f"&{self.element(load)}", of=str(load.type.lanes))

    def vector_store(self, stmt: ir.Store) -> None:
        value = stmt.value
        if value.type.is_bool:
            value = ir.Op(Opcode.CAST, (value,), ir.U8.widened(value.type.lanes))
        stored = self.expression(value)
        if stmt.offset and stmt.offset.type.lanes > 1:
            place = self._scattered(stmt, stmt.offset)
            code = self._template("scatter", *place, stored, self._active(stmt, value.type))
        elif stmt.mask:
            code = self._template("store_where", f"&{self.element(stmt)}", stored, self._active(stmt, value.type))
        else:
            streams = stmt.streaming and self.support.has_extensions
            code = self._template("stream" if streams else "store", f"&{self.element(stmt)}", stored)
        self.line(f"{code};")

    def _scattered(self, access: ir.Load | ir.Store, offsets: ir.Expr) -> tuple[str, Code]:
        return f"&{self.element(replace(access, offset=None))}", self.expression(offsets)

    def _active(self, access: ir.Load | ir.Store, type_: ir.Type) -> Code:
        return self.mask(access.mask or splat(build.TRUE, type_.lanes), type_.bits)

    def _shuffle(self, shuffle: ir.Shuffle, first: Code, second: Code) -> Code:
        picks, lanes = shuffle.picks, shuffle.first.type.lanes
        start, count = picks[0], len(picks)
        if picks == tuple(range(2 * lanes)):
            return self._template("join", first, second)
        if picks == tuple(range(start, start + count)) and start % count == 0 and start + count <= lanes:
            return self._template("slice", first, of=f"{start}, {count}")
        return self._template("shuffle", first, second, of=", ".join(map(str, picks)))

    def _template(self, name: str, *args: Code | str, of: str = "") -> Code:
        self.support.need(name)
        return call(f"lw_{name}<{of}>" if of else f"lw_{name}", *args)

    def _infix(self, code: Opcode, a: Code, b: Code) -> Code:
        piece = "comparison" if code in ir.COMPARISONS else "wrapping_operator" if code in _WRAPPING else "operator"
        self.support.need(piece, op=_OPERATORS[code])
        return infix(a, _OPERATORS[code], b)

    def _prefix(self, operator: str, operand: Code) -> Code:
        self.support.need("prefix_operator", op=operator)
        return prefix(operator, operand)


def _compares_numbers(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.type.is_bool and not expr.args[0].type.is_bool


def _whole_load(expr: ir.Expr) -> ir.Load | None:
    """The load of consecutive lanes that gives this value, if one does. A 16-bit float is held as its bits."""
    match expr:
        case ir.Op(Opcode.BITCAST, (inner,)) if inner.type.is_storage and not expr.type.is_signed:
            return _whole_load(inner)
        case ir.Load(offset=offset, mask=None) if not offset or offset.type.lanes == 1:
            return expr
    return None


def _nonzero(value: ir.Expr) -> ir.Expr:
    return build.op(Opcode.NE, value, build.const(0, value.type))
