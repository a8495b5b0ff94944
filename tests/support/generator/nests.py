"""Random statements and loop nests."""

from contextlib import ExitStack, contextmanager

from support.generator.draft import FLOATS, SIZES, Axis, Buffer, Index, OneOf, Subscripts, computed_in, plus

DEEPEST = 4


class Nests:
    def __init__(self, expressions):
        self.expressions, self.draft, self.chance = expressions, expressions.draft, expressions.chance
        self.room = self.chance.pick(2, 3, 5, 8)  # how many more compound statements the kernel may have

    def kernel(self):
        for _ in range(self.chance.weighted({1: 5, 2: 2, 3: 1})):
            self.chance.weighted({self.nest: 5, self.reduction: 3, self.recurrence: 1, self.scan: 1, self.staged: 1})()

    @contextmanager
    def loop(self):
        name = "ijklm"[len(self.draft.loops)]
        size = self.chance.pick(3, 2, 4, 8, 16, 17, 1) if self.chance.percent(12) else None
        size = size or self.chance.pick(SIZES[len(self.draft.loops)], SIZES[len(self.draft.loops)], *SIZES[:2])
        size, bounds = self._bounds(size) if self.chance.percent(35) else (size, None)
        with self.draft.loop(Index(name, size), bounds) as index:
            yield index

    def _bounds(self, size):
        form = self.chance.weighted({"stepped": 5, "triangular": 3, "loaded": 2, "given": 1})
        outer = self.chance.pick(*reversed(self.draft.loops)) if self.draft.loops else None
        if form == "triangular" and outer:
            forms = ("{0}", "{0} + 1", "{0}, {1}", "{0} + 1, {1}", "{0}, -1, -1", "{0}, min({0} + 5, {1})")
            return outer.size, self.chance.pick(*forms).format(outer.name, outer.size)
        if form == "loaded" and outer:
            ends = [self.expressions.loaded_subscript(Axis(size, pad=1), outer, may_be_wrong=False) for _ in range(2)]
            return size, ", ".join(ends[self.chance.below(2) :])
        if form == "given":
            return size, self.draft.scalar(self.chance.pick("i32", "i64"), Subscripts(Axis(size, pad=1)))
        forms = ("1, {}", "{} - 1", "{} - 1, -1, -1", "0, {}, 2", "1, {}, 3", "{} - 1, 0, -2", "{} // 2", "2, {} - 3")
        return size, self.chance.pick(*forms).format(size)

    @contextmanager
    def loops(self):
        """A perfect nest of one loop or more."""
        with ExitStack() as stack:
            for _ in range(min(self.chance.weighted({1: 6, 2: 3, 3: 1}), DEEPEST - len(self.draft.loops))):
                stack.enter_context(self.loop())
            yield

    def nest(self):
        with self.loops():
            self.body()

    def body(self):
        """Ends in a store, so that what it computes is seen."""
        self.statements(self.chance.pick(0, 1, 1, 2, 3))
        self.store()

    def statements(self, count):
        for _ in range(count):
            forms = {self.store: 3, self.temporary: 3, self.unpack: 1, self.jump: 1, self.row: 1}
            if self.room > 0:
                forms |= {self.branch: 4, self.repeat: 1}
            if self.room > 0 and len(self.draft.loops) < DEEPEST:
                forms |= {self.nest: 2, self.reduction: 3, self.recurrence: 1, self.scan: 1, self.staged: 1}
            self.room -= 1
            self.chance.weighted(forms)()

    def store(self):
        element, dtype = self.expressions.target()
        if dtype != "bool" and self.chance.percent(25):
            symbol = self.chance.pick("+", "+", "-", "*", "/" if dtype in FLOATS else "^")
            self.draft.write(f"{element} {symbol}= {self.expressions.value(dtype, 1)}")
        else:
            source = computed_in(self.expressions.any_type()) if self.chance.percent(20) else dtype
            self.draft.write(f"{element} = {self.expressions.value(source, self.chance.pick(1, 2, 2, 3))}")

    def keep(self, value, dtype):
        """Stores a value in a place of its own."""
        self.draft.write(f"{self.output(dtype)} = {value}")

    def output(self, dtype):
        return self.draft.buffer(dtype, self.draft.loops, written=True)[self.draft.loops or 0]

    def temporary(self):
        dtype = computed_in(self.expressions.any_type())
        name = self.draft.variable(dtype, self.expressions.value(dtype))
        if self.chance.percent(30):
            with self.draft.suite(f"if {self.expressions.condition()}"):
                self.draft.write(f"{name} = {self.expressions.value(dtype)}")

    def unpack(self):
        types = [computed_in(self.expressions.any_type()) for _ in range(self.chance.pick(2, 3))]
        if self.expressions.approximate and self.chance.percent(50):
            types = [self.chance.pick(*FLOATS)] * 2
            values = f"sincos({self.expressions.value(types[0], 1)})"
        else:
            values = self.expressions.call(types, 1)
        name = self.draft.name("v")
        self.draft.write(f"{name}, {', '.join(map(self.output, types[1:]))} = {values}")
        self.draft.variables.append((name, types[0]))

    def jump(self):
        with self.draft.suite(f"if {self.expressions.condition()}"):
            if self.chance.percent(30):
                self.store()
            self.draft.write(self.chance.pick("continue", "continue", "break"))

    def row(self):
        """A view that moves with a loop."""
        first, *rest = self.draft.loops
        written, dtype = self.chance.percent(40), self.expressions.any_type()
        axes = [Axis(index.size) for index in rest] or [Axis(SIZES[1], pad=1)]
        source = self.draft.buffer(dtype, [first, *axes], written=written)
        view = Buffer(self.draft.name("local"), dtype, tuple(axes), written)
        self.draft.write(f"{view.name} = {source[[first, *':' * len(axes)]]}")
        self.draft.buffers.append(view)
        if written:
            self.draft.write(f"{self.expressions.element(view)} = {self.expressions.value(computed_in(dtype))}")
        else:
            self.draft.variable(computed_in(dtype), self.expressions.element(view))

    def branch(self):
        for keyword in self.chance.pick(["if"], ["if", "else"], ["if", "elif", "else"], ["if", "elif"]):
            with self.draft.suite(keyword if keyword == "else" else f"{keyword} {self.expressions.condition()}"):
                self.statements(self.chance.below(2))
                self.store()

    def repeat(self):
        dtype = self.expressions.number_type()
        carried, count = self.draft.variable(dtype, self.expressions.value(dtype, 1)), self.draft.name("count")
        self.draft.write(f"{count} = 0")
        with self.draft.suite(f"while {count} < {self.chance.pick(3, 6)} and {self.expressions.condition(0)}"):
            self.draft.write(f"{count} += 1")
            self.draft.variables.append((count, "i64"))
            self.statements(self.chance.below(2))
            self.draft.write(f"{carried} = {carried} * 2 - {self.expressions.value(dtype, 1)}")
        self.keep(count, "i32")
        self.keep(carried, dtype)

    def recurrence(self):
        """Two accesses to one buffer, a chosen distance apart on each axis, in either direction."""
        with self.loops():
            dtype = self.expressions.number_type()
            pads = [self.chance.pick(1, 0, 2, 3, 4, 7, 8, 16, 33) for _ in self.draft.loops]
            pads = [min(pad, 2) for pad in pads[:-2]] + pads[-2:]
            axes = [Axis(index.size, pad=pad) for index, pad in zip(self.draft.loops, pads, strict=True)]
            buffer = self.draft.buffer(dtype, axes, written=True)
            self.draft.buffers.append(buffer)
            ends = [
                self.chance.shuffled([plus(i.name, pad), i.name]) for i, pad in zip(self.draft.loops, pads, strict=True)
            ]
            written, read = (buffer[subscripts] for subscripts in zip(*ends, strict=True))
            if self.chance.percent(40):  # the read comes in a later statement
                self.draft.write(f"{written} = {self.expressions.value(dtype, 1)}")
                self.keep(read, dtype)
            else:
                self.draft.write(f"{written} = {read} {self.chance.pick('-', '+')} {self.expressions.value(dtype, 1)}")
            self.statements(self.chance.below(2))

    def scan(self):
        """A variable that is carried across iterations and read in them: no reduction."""
        dtype, form = self.expressions.number_type(), self.chance.pick("prefix", "previous", "induction", "compact")
        dtype = "i64" if form in ("induction", "compact") else dtype
        carried = self.draft.variable(dtype, f"{dtype}(0)", "carried")
        with self.loop() as index:
            if form == "compact":
                kept = self.expressions.number_type()
                packed = self.draft.buffer(kept, self.draft.loops, written=True)
                with self.draft.suite(f"if {self.expressions.condition()}"):
                    place = packed[[*self.draft.loops[:-1], carried]]
                    self.draft.write(f"{place} = {self.expressions.value(kept, 1)}", f"{carried} += 1")
            else:
                self.keep(f"{carried} + {self.expressions.value(dtype, 1)}", dtype)
                steps = {
                    "prefix": "+= {}",
                    "previous": "= {}",
                    "induction": self.chance.pick("+= 3", f"+= {index.name}"),
                }
                self.draft.write(f"{carried} {steps[form].format(self.expressions.load(dtype))}")
        self.keep(carried, dtype)

    def staged(self):
        """Fills a local buffer in one loop and reads it in the next."""
        dtype, name = self.expressions.any_type(), "ijklm"[len(self.draft.loops)]
        index = Index(name, self.chance.pick(*SIZES[:2], 8))
        local = Buffer(self.draft.name("local"), dtype, (Axis(index.size, pad=self.chance.below(3)),), written=True)
        self.draft.write(f"{local.name} = zeros({dtype}, {local.axes[0]})")
        self.draft.buffers.append(local)
        with self.draft.loop(index):
            symbol = "=" if dtype == "bool" else self.chance.pick("=", "+=")
            self.draft.write(f"{self.expressions.element(local)} {symbol} {self.expressions.value(computed_in(dtype))}")
        with self.draft.loop(index):
            self.keep(self.expressions.element(local), dtype)

    def reduction(self):
        """Starts some accumulators, updates them in a nest, and stores them."""
        kinds = {self._sum: 6, self._extreme: 3, self._position: 2, self._product: 1, self._bits: 1, self._last: 1}
        results, updates = [], []
        for _ in range(self.chance.weighted({1: 5, 2: 2, 3: 1})):
            updates.append(self.chance.weighted(kinds)(self.expressions.number_type(), results))
        with self.loops():
            for update in updates:
                self.statements(self.chance.percent(20))
                with ExitStack() as stack:
                    if self.chance.percent(25):
                        stack.enter_context(self.draft.suite(f"if {self.expressions.condition()}"))
                    update()
        for name, dtype in results:
            self.keep(name, dtype)
        self.draft.variables += results

    def _accumulator(self, dtype, start, results):
        """A variable, or an element that the loops to come do not move."""
        if self.chance.percent(25):
            element = self.output(dtype)
            if self.chance.percent(50):
                self.draft.write(f"{element} = {start}")
            return element
        name = self.draft.name("acc")
        self.draft.write(f"{name} = {start}")
        results.append((name, dtype))
        return name

    def _update(self, accumulator, dtype, *forms):
        def write():
            form = self.chance.pick(*forms)
            terms = {name: self.expressions.value(dtype, 1) for name in "tu" if f"{{{name}}}" in form}
            condition = {"c": self.expressions.condition()} if "{c}" in form else {}
            self.draft.write(form.format(a=accumulator, **terms, **condition))

        return write

    def _sum(self, dtype, results):
        start = self.expressions.leaf(dtype) if self.chance.percent(25) else f"{dtype}({self.chance.pick(0, 0, 5)})"
        forms = ["{a} += {t}", "{a} += {t} * {u}", "{a} -= {t}", "{a} = {t} + {a}", "{a} = {a} + {t} - {u}"]
        forms += ["{a} = {a} + {t} if {c} else {a}", "{a} = fma({t}, {u}, {a})" if dtype in FLOATS else "{a} += 1"]
        return self._update(self._accumulator(dtype, start, results), dtype, *forms)

    def _product(self, dtype, results):
        accumulator = self._accumulator(dtype, f"{dtype}({self.chance.pick(1, 3)})", results)

        def write():
            fill = OneOf((1, 1, 1, -1, 2, 0.5) if dtype in FLOATS else (1, 3, 5, 7))  # exact, and seldom zero
            factors = self.draft.parameter(dtype, [Axis(index.size) for index in self.draft.loops], fill=fill)
            self.draft.write(f"{accumulator} *= {factors[self.draft.loops]}")

        return write

    def _extreme_start(self, dtype):
        if self.chance.percent(25):
            return self.expressions.leaf(dtype)
        return f"{dtype}({self.chance.pick('-inf', 'inf', '1') if dtype in FLOATS else self.chance.pick(0, 127, 2)})"

    def _extreme(self, dtype, results):
        accumulator = self._accumulator(dtype, self._extreme_start(dtype), results)
        forms = ("{a} = max({a}, {t})", "{a} = min({a}, {t})", "{a} = max({t}, {a})", "{a} = min({t}, {a})")
        return self._update(accumulator, dtype, *forms)

    def _position(self, dtype, results):
        best = self._accumulator(dtype, self._extreme_start(dtype), results)
        held = self.chance.pick("i64", "i32")
        places = [self._accumulator(held, f"{held}(-1)", results) for _ in range(self.chance.pick(1, 1, 0, 2))]

        def write():
            value = self.expressions.value(dtype, self.chance.below(2))
            value = self.draft.variable(dtype, value) if self.chance.percent(40) else value
            sides = self.chance.shuffled([value, best])
            with self.draft.suite(f"if {sides[0]} {self.chance.pick('>', '<', '>=', '<=')} {sides[1]}"):
                indices = [index.name for index in reversed(self.draft.loops)] * 2
                notes = [f"{place} = {held}({name})" for place, name in zip(places, indices, strict=False)]
                self.draft.write(f"{best} = {value}", *notes)

        return write

    def _bits(self, dtype, results):
        if dtype in FLOATS:
            accumulator = self._accumulator("bool", self.expressions.literal("bool"), results)
            return self._update(
                accumulator, "bool", "{a} = {a} or {t}", "{a} = {a} and {t}", "{a} |= {t}", "{a} ^= {t}"
            )
        accumulator = self._accumulator(dtype, f"{dtype}({self.chance.pick(0, 127)})", results)
        return self._update(accumulator, dtype, "{a} ^= {t}", "{a} |= {t}", "{a} &= {t}")

    def _last(self, dtype, results):
        return self._update(self._accumulator(dtype, f"{dtype}(7)", results), dtype, "{a} = {t}")
