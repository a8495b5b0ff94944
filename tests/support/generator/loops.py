"""Random variations on the ordinary loops that cannot take the lanes as they stand."""

from dataclasses import dataclass

from support.generator.draft import FLOATS, Axis, Index, OneOf, Subscripts, plus

ROW, ITEM = Index("r", "M"), Index("i", "N")


@dataclass(frozen=True)
class Rare:
    """Fills a buffer with zeros, and a few other values."""

    one_in: int

    def __call__(self, rng, count, sizes):
        return (rng.integers(0, self.one_in, count) == 0) * rng.integers(1, 9, count)


class Loops:
    def __init__(self, expressions):
        self.expressions, self.draft, self.chance = expressions, expressions.draft, expressions.chance
        self.dtype = expressions.number_type()
        self.draft.budget = 4000

    def _row(self, *, written=False, pad=0, dtype=None):
        return self.draft.buffer(dtype or self.dtype, [Axis("N", pad=pad)], written=written)

    def _report(self, *variables):
        for name, dtype in variables:
            self.draft.write(f"{self.draft.buffer(dtype, [], written=True)[0]} = {name}")

    def _items(self):
        return self.draft.loop(ITEM, self.chance.pick("N", "N", "N", "1, N", "N - 1, -1, -1", "0, N, 2"))

    def _term(self):
        return self.expressions.value(self.dtype, self.chance.pick(0, 1, 1))

    def _side_work(self, total):
        for _ in range(self.chance.pick(0, 0, 1, 2)):
            target = self.chance.pick(f"{total} +", f"{self._row(written=True)[ITEM]} ")
            self.draft.write(f"{target}= {self._term()}")

    def search(self):
        draft, chance = self.draft, self.chance
        flags = draft.parameter(self.dtype, [Axis("N")], fill=Rare(chance.pick(40, 200, 2000)))
        draft.write(f"at, seen, total, before = -1, 0, {self.dtype}(0), {self.dtype}(0)")
        with self._items():
            self._side_work("total")
            for _ in range(chance.pick(1, 1, 2)):
                picks = draft.parameter("i32", [Axis("N")], fill=Subscripts(Axis("N"), chance.pick(0, 2)))
                test = chance.pick(f"{flags[ITEM]} != 0", f"{flags[ITEM]} > 4", f"{flags[picks[ITEM]]} > 0", "seen > 2")
                test = f"{flags[ITEM]} < before" if chance.percent(20) else test
                if "seen" in test and chance.percent(50):
                    draft.write(f"seen += i64({flags[ITEM]} != 0)")
                with draft.suite(f"if {test}{chance.pick('', '', f' and {self.expressions.condition()}')}"):
                    draft.write(*chance.pick(["at = i"], [], [f"{self._row(written=True)[ITEM]} = 1"]), "break")
                self._side_work("total")
            draft.write(f"before = {flags[ITEM]}", f"seen += i64({flags[ITEM]} > 1)")
        self._report(("at", "i64"), ("seen", "i64"), ("total", self.dtype))

    def record(self):
        """State that changes when a value passes the bar that the state sets."""
        draft, values = self.draft, self._row(pad=1)
        draft.write(f"at, best, total = 0, {values[0]}, {self.dtype}(0)")
        beats = self.chance.pick("<", ">", "<=")
        nan = f" or (isnan({values[ITEM]}) and not isnan(best))" if self.dtype in FLOATS else " or i == 3"
        test = self.chance.pick(f"{beats} {values['at']}", f"{beats} best{nan}", f"{beats} best + 1")
        with self._items():
            with draft.suite(f"if {values[ITEM]} {test}"):
                draft.write("at = i", f"best = {values[ITEM]}")
            draft.variables.append(("best", self.dtype))
            self._side_work("total")
        self._report(("at", "i64"), ("best", self.dtype), ("total", self.dtype))

    def edges(self):
        draft, chance, outer = self.draft, self.chance, [ROW] if self.chance.percent(30) else []
        source, output = (draft.buffer(self.dtype, [*outer, ITEM], written=written) for written in (False, True))
        shift = draft.scalar("i64", OneOf((0, 1, -1, 2, -3, 7, 100, -(2**63), 2**63 - 1, 2**50)))

        def tap(at):
            inside = chance.pick(f"0 <= {at} < N", f"{at} >= 0 and {at} <= N - 1", f"not ({at} < 0 or N <= {at})")
            clamped, around = f"min(max({at}, 0), N - 1)", chance.pick(f"({at}) % N", f"({at} + N) % N")
            return chance.pick(
                source[[*outer, clamped]], source[[*outer, around]], f"({source[[*outer, at]]} if {inside} else 1)"
            )

        draft.write(f"running = {self.dtype}(0)")
        with draft.nest(outer), self._items():
            offsets = [plus("i", chance.pick(-2, -1, 0, 1, 3)) for _ in range(chance.pick(1, 2, 3))]
            offsets += [chance.pick(f"i + {shift}", f"{shift} - i", "2 * i - N")] * chance.percent(30)
            draft.write(f"total = {' + '.join(map(tap, offsets))}")
            if chance.percent(40):
                with draft.loop(Index("k", chance.pick(3, 5, "K"))):
                    draft.write(f"total = max(total, {tap('i + k - 1')})")
            if chance.percent(30):
                with draft.suite(f"if {chance.pick('i == 0', 'i == N - 1', 'i != 1', 'i < 3', f'i > {shift}')}"):
                    draft.write(f"total = {chance.pick(self._term(), 'running')}")
                draft.write(f"running += {source[[*outer, ITEM]]}")
            draft.write(f"{output[[*outer, ITEM]]} = total")

    def recurrence(self):
        """Statements that read each other's results, at small distances either way."""
        draft, chance = self.draft, self.chance
        rows = [self._row(written=True, pad=8) for _ in range(chance.pick(1, 2, 3))]
        lag = draft.scalar("i64", OneOf((0, 1, 3, 4, 5, 8)))

        def near():
            return chance.pick(
                *[plus("i", 4 + chance.pick(-1, -1, 1, 0, -2, 2, -4))] * 8, "4", "N + 3 - i", f"i + {lag}"
            )

        with self._items():
            for row in chance.shuffled(rows):
                operands = [chance.pick(*rows)[near()] for _ in range(chance.pick(1, 1, 2))]
                costly = f"{self._row()[ITEM]} // 3 // 5 + {self._term()}"
                value = chance.pick(" + ", " - ").join([*operands, *chance.pick([], [self._term()], [f"({costly})"])])
                draft.write(f"{row['i + 4']} = {value}")
            if chance.percent(30):
                draft.write(f"{self._row(written=True)[ITEM]} = {chance.pick(*rows)[near()]} // 7 + {self._term()}")

    def filters(self):
        """State that is scaled and mixed with the input, and is forgotten at once, slowly or never."""
        draft, chance, dtype = self.draft, self.chance, self.chance.pick("f32", "f32", "f64", "i32")
        values, output = self._row(dtype=dtype), self._row(written=True, dtype=dtype)
        draft.write(f"level, older = {dtype}({chance.pick(0, 1, -3)}), {dtype}(2)")
        leak = chance.pick(0, 1, -1, *([2] if dtype == "i32" else [0.5, 0.5, 0.9375]))
        update = chance.pick("level * {0} + {1}", "level + ({1} - level) * {0}", "max(level * {0}, {1})")
        lines = [f"level = {update.format(f'{dtype}({leak})', values[ITEM])}"]
        lines += chance.pick([], [], [f"level, older = level - older * {dtype}({leak / 4}), level"])
        lines += chance.pick([], *[[f"{output[ITEM]} = {chance.pick('level', 'level - older')}"]] * 3)
        with self._items():
            draft.write(*chance.shuffled(lines))
        self._report(("level", dtype), ("older", dtype))

    def two_sweeps(self):
        """One inner loop has a recurrence, and the outer loop carries the other's."""
        draft, whole = self.draft, Axis("N", pad=1)
        down, across = (draft.buffer(self.dtype, [whole, whole], written=True) for _ in range(2))

        def first():
            with draft.loop(Index("j", "N")):
                draft.write(f"{down['j + 1', 'i']} = {down['j', 'i']} + {self.expressions.leaf(self.dtype)}")

        def second():
            other = self.chance.pick("1", "1", down["j", "i"], down["i", "j"])
            with draft.loop(Index("j", "N")):
                draft.write(f"{across['i + 1', 'j']} = {across['i', 'j']} - {other}")

        with draft.loop(ITEM):
            for write in self.chance.shuffled([first, second]):
                write()

    def carried(self):
        """Values of earlier iterations, scans, and counters."""
        draft, chance, whole = self.draft, self.chance, self.chance.pick("i32", "i64", "u8", "i16")
        values, output = self._row(), self.draft.buffer(self.dtype, [Axis("N", 2)], written=True)
        draft.write(f"n, run, last, older = 0, {whole}(1), {self.dtype}(1), {self.dtype}(2)")
        draft.variables += [("last", self.dtype), ("older", self.dtype)]
        lines = [
            f"run = {chance.pick('run + {}', 'max(run, {})', 'run ^ {}').format(self._row(dtype=whole)[ITEM])}",
            f"{self._row(written=True, dtype=whole)[ITEM]} = run",
            "older = last",
            f"last = {values[ITEM]}",
        ]
        with self._items():
            draft.write(*chance.shuffled(lines)[: chance.pick(1, 2, 4, 4)])
            for _ in range(chance.pick(1, 2)):
                step = [chance.pick(f"{output['n']} = {self._term()}", f"last = {output['n']}"), "n += 1"]
                if chance.percent(50):
                    draft.write(*step)
                    continue
                with draft.suite(f"if {values[ITEM]} > 0"):
                    draft.write(*step)
                if chance.percent(30):
                    with draft.suite("else"):
                        draft.write("n += 1")
        self._report(("n", "i64"), ("run", whole), ("older", self.dtype))

    def strides(self):
        draft, chance = self.draft, self.chance
        hop, output = draft.scalar("i64", OneOf((1, 1, 1, 2, 3))), self._row(written=True)
        values = draft.parameter(self.dtype, [Axis("N")], suffix=chance.pick("", f".strides({draft.name('LD')})"))
        line = f"{output[ITEM]} = {values[ITEM]} + {chance.pick(output[ITEM], '1')}"
        if chance.percent(50):
            with draft.loop(ITEM, chance.pick(f"0, N, {hop}", f"N - 1, -1, -{hop}")):
                draft.write(line)
            return
        draft.write("i = 0")
        with draft.suite(f"while {chance.pick('i < N', 'i <= N - 1', f'i < N and {values[ITEM]} != 3')}"):
            draft.write(line, f"i += {chance.pick(hop, hop, 1)}")

    def rows(self):
        """An elementwise nest, perhaps with a costly term that only the column changes."""
        draft, chance, indices = self.draft, self.chance, [Index("b", "L"), ROW, ITEM][self.chance.below(2) :]
        source, output = (draft.buffer(self.dtype, indices, written=written) for written in (False, True))
        draft.write(f"total = {self.dtype}(0)")
        with draft.nest(indices):
            if by_column := chance.percent(50):
                draft.write(f"near = {self._row()[ITEM]} + 1")
            term = chance.pick("near // 3 % 5", f"{self.dtype}(i // 3 % 7) + near") if by_column else "2"
            draft.write(f"{output[indices]} = {source[indices]} - {term}")
            draft.write(*[f"total = max(total, {source[indices]})"] * chance.percent(30))
        self._report(("total", self.dtype))

    def pixels(self):
        """Wide arithmetic on narrow values."""
        draft, chance, wide = self.draft, self.chance, self.chance.pick("i32", "i32", "i64", "u32")
        types = ["u8", "u8", "i8", "i16", "u16"]
        leaves = [f"{wide}({self._row(dtype=chance.pick(*types))[ITEM]})" for _ in range(2)]
        leaves += [f"{wide}({draft.scalar(chance.pick(*types))})"]

        def value(depth):
            if not depth:
                return chance.pick(*leaves)
            a, b, number = value(depth - 1), value(chance.below(depth)), chance.pick(1, 2, 3, 7, 8, 9, 127, 255)
            forms = "({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} * {2})", "({0} + {2})", "({0} & {1})"
            forms += "min({0}, {2})", "max({0}, {1})", "abs({0})", "({0} // {2})", "({0} % {2})", "({0} ^ {1})"
            forms += "({0} >> {3})", "({0} >> {3})", "({0} << {3})", "({0} if {0} > {1} else {2})", "({0} >> {1})"
            return chance.pick(*forms, "({0} // {1})", "({0} % {1})").format(a, b, number, number % 10)

        with draft.loop(ITEM):
            leaves += [draft.variable(wide, value(2)) for _ in range(chance.below(3))]
            stored = chance.pick(*types, "i32", "f32")
            draft.write(f"{self._row(written=True, dtype=stored)[ITEM]} = {stored}({value(chance.pick(1, 2, 3))})")

    def bits(self):
        draft, chance, whole = self.draft, self.chance, self.chance.pick("u32", "u64", "u8", "i32", "i64", "i16")
        with draft.loop(ITEM):
            draft.write(f"v, n = {self._row(dtype=whole)[ITEM]}, i32(0)")
            if chance.percent(30):
                with draft.suite(f"for b in range({chance.pick(8, 8, 5, 32, 64)})"):
                    draft.write(f"n += i32(v >> {whole}(b) & 1)")
            elif chance.percent(50):
                with draft.suite(f"while {chance.pick('v', 'v > 0')}"):
                    draft.write(*chance.shuffled(["v &= v - 1", "n += 1"]))
            else:
                with draft.suite("while v > 0"):
                    draft.write(*chance.pick(["n += i32(v & 1)"], ["if v & 1: n += 1"]), "v >>= 1")
            draft.write(f"{self._row(written=True, dtype='i32')[ITEM]} = n + i32(v)")

    def counts(self):
        """A histogram with few bins and much data."""
        draft, chance, indices = self.draft, self.chance, [ROW, ITEM][self.chance.pick(1, 1, 0) :]
        whole, bins = chance.pick("i32", "i64", "u8"), chance.pick(Axis(0, pad=4), Axis(0, pad=2), Axis("K", pad=1))
        bin_of = draft.parameter("i32", [Axis(one.size) for one in indices], fill=Subscripts(bins))[indices]
        element = draft.buffer(whole, [bins], written=True)[bin_of]
        with draft.nest(indices):
            update = chance.pick("{0} += 1", "{0} += {1}", "{0} = max({0}, {1})", "{0} |= {1}")
            draft.write(update.format(element, self.expressions.load(whole)))
