"""Random accesses, expressions and helpers. An expression has exactly the type that was asked for."""

from support.generator.draft import (
    FLOATS,
    INTEGERS,
    SIZES,
    STORAGE,
    Axis,
    Draft,
    Subscripts,
    computed_in,
    fixed,
    plus,
    times,
)

# The types that promote to each type when they meet it.
NARROWER = {
    "f32": ("u16", "u8", "i8", "i16"),  # a wider one needs a cast, if the result is kept in a wide type
    "f64": ("f32", "i32", "u32", "i64", "u64"),
    "i16": ("i8", "u8"),
    "i32": ("i8", "u8", "i16", "u16"),
    "i64": ("i8", "u8", "i32", "u32"),
    "u16": ("u8",),
    "u32": ("u8", "u16"),
    "u64": ("u8", "u32"),
}
SAME_SIZE = {"f32": "u32", "f64": "i64", "u32": "f32", "i32": "f32", "u64": "f64", "i8": "u8", "u16": "i16"}
APPROXIMATE = ("exp", "tanh", "sin", "cos", "log", "erf", "rsqrt", "exp2", "log2")


class Expressions:
    """`tangle` is how often, in percent, an access goes to a buffer that is written elsewhere."""

    def __init__(self, draft, types, tangle=0, *, approximate=False, pure=False):
        self.draft, self.chance = draft, draft.chance
        self.types, self.tangle, self.approximate, self.pure = types, tangle, approximate, pure

    def any_type(self):
        return self.chance.pick(*self.types)

    def number_type(self):
        return computed_in(self.chance.pick(*[one for one in self.types if one != "bool"] or ["i32"]))

    def load(self, dtype):
        """An element that is read as `dtype`."""
        tangled = self.chance.percent(self.tangle)
        known = [one for one in self._reachable() if computed_in(one.dtype) == dtype and one.written == tangled]
        if known and (tangled or self.chance.percent(50)):
            return self.element(self.chance.pick(*known))
        stored = self.chance.pick(dtype, *(one for one in self.types if computed_in(one) == dtype))
        return self.new_element(stored, written=False)[0]

    def target(self):
        """An element to write, and the type that it is read as."""
        known = [one for one in self._reachable() if one.written]
        if known and self.chance.percent(self.tangle):
            buffer = self.chance.pick(*known)
            return self.element(buffer), computed_in(buffer.dtype)
        element, buffer = self.new_element(self.any_type(), written=True)
        return element, computed_in(buffer.dtype)

    def _reachable(self):
        sizes = {index.size for index in self.draft.loops}
        return [one for one in self.draft.buffers if all(axis.pad or axis.size in sizes for axis in one.axes)]

    def element(self, buffer):
        subscripts, unused = [], list(self.draft.loops)
        for axis in buffer.axes:
            fitting = [one for one in unused if one.size == axis.size]
            fitting = fitting or [one for one in self.draft.loops if one.size == axis.size]
            index = (self.chance.pick(*fitting) if self.chance.percent(25) else fitting[0]) if fitting else None
            unused = [one for one in unused if one != index]
            subscripts.append(self._subscript(axis, index))
        return buffer[subscripts]

    def new_element(self, dtype, *, written):
        dropped = self.tangle // 3 if written else 20
        indices = [index for index in self.draft.loops if not self.chance.percent(dropped)]
        indices = self.chance.shuffled(indices) if self.chance.percent(25) else indices
        axes = [self._axis_for(index) for index in indices]
        if not axes or self.chance.percent(8):
            axes, indices = [*axes, fixed(self.chance.pick(1, 2, 3, 4))], [*indices, None]
        buffer = self.draft.buffer(dtype, axes, written=written)
        self.draft.buffers.append(buffer)
        return buffer[[self._subscript(*pair) for pair in zip(axes, indices, strict=True)]], buffer

    def _axis_for(self, index):
        scale = self.chance.pick(2, 3, 4, 5) if self.chance.percent(10) else 1
        pad = self.chance.pick(1, 2, 3, 4, 8, 17) if self.chance.percent(15 + self.tangle // 2) else 0
        return Axis(index.size, scale, pad)

    def _subscript(self, axis, index):
        if index is None:
            return self.chance.below(axis.pad)
        form = self.chance.weighted({"affine": 30, "reversed": 2, "gathered": 2, "halved": 1, "rotated": 1})
        if form == "gathered":
            return self.loaded_subscript(axis, index)
        if form == "halved":
            return f"{index.name} {self.chance.pick('// 2', '// 3', '>> 1', '& 5')}"
        if form == "rotated":
            return f"({index.name} + {self.chance.pick(1, 5)}) % {index.size}"
        walked = index.name if form == "affine" else f"({index.size} - 1 - {index.name})"
        return plus(times(axis.scale, walked), self.chance.below(axis.pad + axis.scale))

    def loaded_subscript(self, axis, index, *, may_be_wrong=True):
        fill = Subscripts(axis, 2 if may_be_wrong and self.chance.percent(10) else 0)
        dtype = self.chance.pick("i32", "i64") if fill.wrong_one_in else self.chance.pick("i32", "i64", "u16", "u32")
        return self.draft.parameter(dtype, [Axis(index.size)], fill=fill)[index]

    def _guarded_load(self, dtype):
        """A condition, and a load that is in bounds only where it holds."""
        index, shift = self.chance.pick(*reversed(self.draft.loops)), self.chance.pick(1, -1, 3, -9, 0)
        size = index.size if shift else self.chance.pick(*SIZES)
        subscript = plus(index.name, shift)
        guard = f"{subscript} >= 0" if shift < 0 else f"{subscript} < {size}"
        return guard, self.draft.buffer(dtype, [Axis(size)])[subscript]

    def literal(self, dtype):
        if dtype == "bool":
            return self.chance.pick("True", "False")
        if dtype in FLOATS:
            return self.chance.pick("2", "0.5", "1.0", "3", "0.0", "(-1.5)", "0.25", "0.1")
        return self.chance.pick("1", "2", "3", "7", "0", "100", "5" if dtype.startswith("u") else "(-3)")

    def leaf(self, dtype):
        variables = [name for name, held in reversed(self.draft.variables) if held == dtype]
        if variables and (self.pure or self.chance.percent(45)):
            return self.chance.pick(*variables)
        if self.pure:
            return f"{dtype}({self.chance.pick(*self.draft.variables)[0]})"
        form = self.chance.weighted({"load": 16, "scalar": 2, "index": 2, "guarded": 1})
        if form == "index" and self.draft.loops and dtype != "bool":
            name = self.chance.pick(*reversed(self.draft.loops)).name
            return name if dtype == "i64" else f"{dtype}({name})"
        if form == "guarded" and self.draft.loops:
            guard, load = self._guarded_load(dtype)
            return f"({load} if {guard} else {dtype}({self.literal(dtype)}))"
        return self.draft.scalar(dtype) if form == "scalar" else self.load(dtype)

    def value(self, dtype, depth=2):
        if dtype == "bool":
            return self.condition(depth)
        if depth <= 0 or not self.chance.percent(80):
            return self.leaf(dtype)
        forms = {self._binary: 12, self._unary: 3, self._extreme: 2, self._selected: 2, self._cast: 3, self._call: 1}
        return self.chance.weighted(forms)(dtype, depth - 1)

    def _partner(self, dtype, depth):
        if self.chance.percent(30):
            return self.literal(dtype)
        if dtype in NARROWER and self.chance.percent(10):
            return self.value(self.chance.pick(*NARROWER[dtype]), depth)
        return self.value(dtype, depth)

    def _binary(self, dtype, depth):
        rare = ("/", "/", "/", "//", "%") if dtype in FLOATS else ("&", "|", "^", "<<", ">>", "//", "%", "**")
        symbol = self.chance.pick(*rare) if self.chance.percent(15 if dtype in FLOATS else 45) else None
        symbol = symbol or self.chance.pick("+", "*", "-")
        if symbol == "**":
            return f"({self.value(dtype, depth)} ** {self.chance.pick(2, 3, 0, 5)})"
        operands = [self.value(dtype, depth), self._partner(dtype, depth)]
        return f"({f' {symbol} '.join(operands[::-1] if self.chance.percent(25) else operands)})"

    def _unary(self, dtype, depth):
        operand = self.value(dtype, depth)
        if dtype not in FLOATS:
            return self.chance.pick("(-{})", "abs({})", "(~{})", "sign({})", f"{dtype}(popcount({{}}))").format(operand)
        if self.approximate and self.chance.percent(70):
            return self.chance.pick(*(f"{name}({{}})" for name in APPROXIMATE), "({} ** 1.5)").format(operand)
        if self.chance.percent(15):
            return f"fma({operand}, {self.value(dtype, depth)}, {self.leaf(dtype)})"
        forms = (
            "(-{})",
            "abs({})",
            "floor({})",
            "ceil({})",
            "round({})",
            "sqrt(abs({}))",
            "sqrt({})",
            "trunc({})",
            "sign({})",
        )
        return self.chance.pick(*forms).format(operand)

    def _extreme(self, dtype, depth):
        return f"{self.chance.pick('max', 'min')}({self.value(dtype, depth)}, {self._partner(dtype, depth)})"

    def _selected(self, dtype, depth):
        return f"({self.value(dtype, depth)} if {self.condition(depth)} else {self.value(dtype, depth)})"

    def _cast(self, dtype, depth):
        if dtype in SAME_SIZE and self.chance.percent(15):
            return f"bitcast({dtype}, {self.leaf(SAME_SIZE[dtype])})"
        source = self.chance.pick(*FLOATS, *INTEGERS, "bool") if self.chance.percent(50) else self.number_type()
        name = self.chance.pick(*STORAGE) if dtype == "f32" and self.chance.percent(25) else dtype
        return f"{name}({self.value(source, depth)})"

    def _call(self, dtype, depth):
        return self.leaf(dtype) if self.pure and self.chance.percent(70) else self.call([dtype], depth)

    def condition(self, depth=1):
        form = self.chance.weighted({"compare": 10, "index": 3, "flag": 1, "join": 3, "not": 1, "nan": 1, "guard": 1})
        if form == "index" and self.draft.loops:
            index, other = (self.chance.pick(*reversed(self.draft.loops)) for _ in range(2))
            forms = ("{} % 2 == 0", "{} > 2", "{} < {size} - 1", "{} <= {other}", "{} % 3 != 1", "1 <= {} < 12")
            return f"({self.chance.pick(*forms).format(index.name, size=index.size, other=other.name)})"
        if form == "flag":
            return self.leaf("bool")
        if form == "join" and depth > 0:
            symbol = self.chance.pick("and", "or", "and", "or", "&", "|", "^", "==")
            return f"({self.condition(depth - 1)} {symbol} {self.condition(depth - 1)})"
        if form == "not" and depth > 0:
            return f"(not {self.condition(depth - 1)})"
        if form == "nan":
            return f"isnan({self.value('f32', depth - 1)})"
        dtype, symbol = self.number_type(), self.chance.pick(">", "<", ">=", "<=", "!=", "==")
        if form == "guard" and self.draft.loops:
            guard, load = self._guarded_load(dtype)
            return f"({guard} and {load} {symbol} {self.literal(dtype)})"
        other = self.literal(dtype) if self.chance.percent(50) else self.value(dtype, depth - 1)
        return f"({self.value(dtype, depth - 1)} {symbol} {other})"

    def call(self, results, depth):
        """Writes a helper with these result types, and returns a call of it."""
        types = [self.number_type() for _ in range(self.chance.pick(1, 2, 3))]
        body = Draft(self.chance)
        body.helpers, body.variables = self.draft.helpers, [(f"p{at}", dtype) for at, dtype in enumerate(types)]
        header = ", ".join(f"{name}: {dtype}" for name, dtype in body.variables)
        Expressions(body, self.types, approximate=self.approximate, pure=True).helper_body(results)
        name = f"helper{len(body.helpers)}"
        body.helpers.append("\n".join([f"def {name}({header}):", *body.lines]))
        casts = [self.number_type() if self.chance.percent(15) else dtype for dtype in types]
        return f"{name}({', '.join(self.value(dtype, depth) for dtype in casts)})"

    def helper_body(self, results):
        def leave():
            self.draft.write(f"return {', '.join(self.value(dtype, 1) for dtype in results)}")

        if self.chance.percent(35):
            with self.draft.suite(f"if {self.condition()}"):
                leave()
        if self.chance.percent(35):
            dtype = results[0]
            carried = self.draft.variable(dtype, self.value(dtype, 1))
            with self.draft.suite(f"for step in range({self.chance.pick(3, 'min(i32(p0), 4)')})"):
                self.draft.write(f"{carried} = {self.value(dtype, 2)}")
                if self.chance.percent(40):
                    with self.draft.suite(f"if {self.condition()}"):
                        leave() if self.chance.percent(50) else self.draft.write("break")
        leave()
