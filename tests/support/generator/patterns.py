"""Random variations on the loop structures that compilers have fast paths for."""

from support.generator.draft import INTEGERS, Axis, Index, Subscripts, computed_in, fixed, plus, times

ROW, COLUMN, DEPTH, BATCH = Index("i", "M"), Index("j", "N"), Index("k", "K"), Index("b", "L")

# (what is stored, what it is summed in)
SUMS = {("f32", "f32"): 8, ("f64", "f64"): 3, ("bf16", "f32"): 1, ("f16", "f32"): 1, ("f32", "f64"): 1}
SUMS |= {("i8", "i32"): 1, ("u8", "i32"): 1, ("i32", "i32"): 1, ("i16", "i64"): 1}


class Patterns:
    def __init__(self, expressions):
        self.expressions, self.draft, self.chance = expressions, expressions.draft, expressions.chance

    def _reordered(self, indices, likelihood=40):
        return self.chance.shuffled(indices) if self.chance.percent(likelihood) else list(indices)

    def _operand(self, dtype, indices):
        indices = self._reordered(indices, 50)
        return self.draft.buffer(dtype, indices)[indices]

    def _finished(self, total, dtype, indices):
        """An epilogue."""
        if self.chance.percent(30):
            total = f"{total} * {self.draft.scalar(dtype)}"
        if self.chance.percent(30):
            total = f"{total} + {self._operand(dtype, indices[self.chance.below(len(indices)) :])}"
        return f"max({total}, 0)" if self.chance.percent(25) else total

    def _summed_products(self, kept, summed, factors):
        """Sums the product of `factors(dtype)` over `summed`. The loop order and the accumulator vary."""
        stored, dtype = self.chance.weighted(SUMS)
        operands = [one if computed_in(stored) == dtype else f"{dtype}({one})" for one in factors(stored)]
        if self.chance.percent(20):  # a prologue
            operands[0] = self.chance.pick("({} + 1)", "abs({})", "max({}, 0)", "(2 * {})").format(operands[0])
        step = f"{self.chance.pick('+=', '+=', '+=', '-=')} {' * '.join(self._reordered(operands))}"
        layout, style = self._reordered(kept, 20), self.chance.pick("variable", "variable", "element", "anywhere")
        narrow = style == "variable" and self.chance.percent(30)
        output = self.draft.buffer(stored if narrow else dtype, layout, written=True)[layout]
        self.draft.budget = 9000
        if style == "anywhere":
            if self.chance.percent(60):
                with self.draft.nest(layout):
                    self.draft.write(f"{output} = 0")
            with self.draft.nest(self.chance.shuffled([*kept, *summed])):
                self.draft.write(f"{output} {step}")
            return
        total, zero = "total" if style == "variable" else output, f"{dtype}(0)" if dtype in INTEGERS else "0.0"
        with self.draft.nest(self._reordered(kept)):
            self.draft.write(f"{total} = {self._operand(dtype, kept[-1:]) if self.chance.percent(20) else zero}")
            with self.draft.nest(self._reordered(summed)):
                self.draft.write(f"{total} {step}")
            if (result := self._finished(total, dtype, kept)) != output:
                self.draft.write(f"{output} = {result}")

    def contraction(self):
        batch = [BATCH] if self.chance.percent(25) else []
        row, column, depth = (self._sometimes_fixed(index) for index in (ROW, COLUMN, DEPTH))
        left, right = [*batch, row, depth], [*batch[self.chance.below(2) :], depth, column]
        self._summed_products(
            [*batch, row, column], [depth], lambda dtype: [self._operand(dtype, one) for one in (left, right)]
        )

    def _sometimes_fixed(self, index):
        return Index(index.name, self.chance.pick("N", 4, 16, 3, 19)) if self.chance.percent(10) else index

    def matrix_vector(self):
        operands = [ROW, DEPTH], [DEPTH]
        self._summed_products([ROW], [DEPTH], lambda dtype: [self._operand(dtype, one) for one in operands])

    def convolution(self):
        places = [ROW, COLUMN][self.chance.below(2) :]
        taps = [Index("d" + place.name, self.chance.pick(3, 2, 1, 5)) for place in places]
        channels, filters = ([index] if self.chance.percent(60) else [] for index in (DEPTH, BATCH))
        stride = self.chance.pick(1, 1, 2)

        def factors(dtype):
            axes = [Axis(place.size, stride, tap.size - 1) for place, tap in zip(places, taps, strict=True)]
            at = [f"{times(stride, place.name)} + {tap.name}" for place, tap in zip(places, taps, strict=True)]
            if self.chance.percent(25):  # channels last
                image = self.draft.buffer(dtype, [*axes, *channels])[[*at, *channels]]
            else:
                image = self.draft.buffer(dtype, [*channels, *axes])[[*channels, *at]]
            return [image, self._operand(dtype, [*filters, *channels, *taps])]

        self._summed_products([*filters, *places], [*channels, *taps], factors)

    def column_reduction(self):
        kept = [BATCH, COLUMN][self.chance.pick(1, 1, 0) :]
        whole = [*kept[:-1], ROW, COLUMN]
        if self.chance.percent(60):
            self._summed_products(kept, [ROW], lambda dtype: [self.draft.buffer(dtype, whole)[whole]])
            return
        dtype, extreme = self.expressions.number_type(), self.chance.pick("max", "min")
        value, output = self.draft.buffer(dtype, whole)[whole], self.draft.buffer(dtype, kept, written=True)[kept]
        with self.draft.nest(kept):
            self.draft.write(f"best = {output}")
            with self.draft.loop(ROW):
                self.draft.write(f"best = {extreme}(best, {value})")
            self.draft.write(f"{output} = best")

    def transpose(self):
        *batch, row, column = indices = [BATCH, ROW, COLUMN][self.chance.pick(1, 1, 0) :]
        dtype, layout = self.expressions.any_type(), self._reordered([*batch, column, row], 20)
        value = self.draft.buffer(dtype, indices)[indices]
        if dtype != "bool" and self.chance.percent(40):
            value = self._finished(value, computed_in(dtype), layout)
        output = self.draft.buffer(self.chance.pick(dtype, dtype, self.expressions.any_type()), layout, written=True)
        self.draft.budget = 6000
        with self.draft.nest(self._reordered(indices)):
            self.draft.write(f"{output[layout]} = {value}")

    def stencil(self):
        indices, radius = [BATCH, ROW, COLUMN][self.chance.pick(1, 2, 1, 0) :], self.chance.pick(1, 1, 2)
        dtype, axes = self.expressions.number_type(), [Axis(index.size, pad=2 * radius) for index in indices]
        source = self.draft.buffer(dtype, axes, written=True)
        output = source if self.chance.percent(20) else self.draft.buffer(dtype, axes, written=True)
        centre = [plus(index.name, radius) for index in indices]

        def sweep(read, written):
            count = self.chance.pick(2, 3, 5)
            points = [read[[plus(i.name, self.chance.below(2 * radius + 1)) for i in indices]] for _ in range(count)]
            if self.chance.percent(50):
                points += [read[[*centre[:-1], plus(indices[-1].name, at)]] for at in range(2 * radius + 1)]
            with self.draft.nest(self._reordered(indices, 20)):
                self.draft.write(f"{written[centre]} = {self.expressions.literal(dtype)} * ({' + '.join(points)})")

        self.draft.budget = 3000
        with self.draft.nest([Index("t", 2)] if (twice := self.chance.percent(30)) else []):
            sweep(source, output)
            if twice:
                sweep(output, source)

    def interleaved(self):
        """Loads and stores at a small constant stride, with or without gaps."""
        dtype, outer = self.expressions.number_type(), [ROW] if self.chance.percent(25) else []

        def members(written):
            stride = self.chance.pick(2, 3, 4, 1, 8)
            chosen = self._reordered(range(stride))[: self.chance.pick(stride, stride, 1, max(stride - 1, 1))]
            if self.chance.percent(50):
                buffer = self.draft.buffer(dtype, [*outer, COLUMN, fixed(stride)], written=written)
                return [buffer[[*outer, COLUMN, member]] for member in chosen]
            axis = Axis("N", stride, self.chance.pick(0, 1))
            buffer = self.draft.buffer(dtype, [*outer, axis], written=written)
            return [buffer[[*outer, plus(times(stride, "j"), member)]] for member in chosen]

        loads, stores = members(written=False), members(written=True)
        with self.draft.nest([*outer, COLUMN]):
            for store in stores:
                operands = [self.chance.pick(*loads, *stores[:1]) for _ in range(self.chance.pick(1, 2, 3))]
                self.draft.write(f"{store} = {self.chance.pick(' + ', ' * ', ' - ').join(operands)}")

    def neighbours(self):
        """Loops over one range, each of which reads what an earlier one wrote, as a normalization does."""
        dtype, outer = self.expressions.number_type(), [ROW] if self.chance.percent(60) else []
        axes = [*outer, Axis("N", pad=1)]
        buffers, around = [self.draft.buffer(dtype, axes)], outer if self.chance.percent(70) else []
        with self.draft.nest(around):
            for _ in range(self.chance.pick(2, 3, 4)):
                read = self.chance.pick(*reversed(buffers))[[*outer, self.chance.pick("j", "j", "j", "j + 1", "N - j")]]
                value = f"{read} {self.chance.pick('+', '*', '-')} {self.expressions.leaf(dtype)}"
                total = self.draft.name("total") if self.chance.percent(40) else None
                if total:
                    self.draft.write(f"{total} = {dtype}(0)")
                if len(buffers) == 1 or self.chance.percent(60):
                    buffers.append(self.draft.buffer(dtype, axes, written=True))
                with self.draft.nest([*outer[len(around) :], COLUMN]):
                    written = self.chance.pick(*reversed(buffers[1:]))[[*outer, COLUMN]]
                    self.draft.write(f"{written} = {value}")
                    if total:
                        self.draft.write(self.chance.pick("{0} += {1}", "{0} = max({0}, {1})").format(total, written))
                if total:
                    self.draft.write(f"{self.draft.buffer(dtype, around, written=True)[around or 0]} = {total}")
                    self.draft.variables.append((total, dtype))

    def histogram(self):
        dtype, bins = self.expressions.number_type(), Axis("M", pad=1)
        bin_of = self.draft.parameter(self.chance.pick("i32", "u8"), [Axis("N")], fill=Subscripts(bins))[COLUMN]
        element = self.draft.buffer(dtype, [bins], written=True)[bin_of]
        with self.draft.loop(COLUMN):
            update = self.chance.pick("{0} += 1", "{0} += {1}", "{0} = max({0}, {1})", "{0} = {1}")
            self.draft.write(update.format(element, self.expressions.load(dtype)))

    def in_place(self):
        """An elementwise kernel, to be called with its input as its output."""
        dtype, indices = self.expressions.any_type(), [ROW, COLUMN][self.chance.pick(1, 0) :]
        axes = [Axis(index.size) for index in indices]
        source, output = (self.draft.parameter(dtype, axes, written=written) for written in (False, True))
        self.draft.in_place = output.name, source.name
        with self.draft.nest(indices):
            name = self.draft.variable(computed_in(dtype), source[indices])
            symbol = "^" if dtype == "bool" else self.chance.pick("+", "*")
            self.draft.write(f"{output[indices]} = {name} {symbol} {self.expressions.value(computed_in(dtype))}")
