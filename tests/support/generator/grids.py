"""Random sweeps over grids: time steps, tables, rows of filters and pipelines. Many may not be tiled or skewed."""

from support.generator.draft import Axis, Buffer, Index, fixed, plus

AXES = Index("i", "M"), Index("j", "N"), Index("k", "K")
MARGIN = 2  # a loop variable plus this is the middle of a stencil


class Grids:
    def __init__(self, expressions):
        self.draft, self.chance = expressions.draft, expressions.chance
        self.dtype = self.chance.pick("i32", "i32", "i32", "i64", "i16", "u8", "f32", "f64")
        self.draft.budget = 6000

    def _axes(self, rank):
        return [Axis(index.size, pad=2 * MARGIN) for index in AXES[:rank]]

    def _grid(self, rank, written=True):
        return self.draft.buffer(self.dtype, self._axes(rank), written=written)

    def _temporary(self, like):
        made = Buffer(self.draft.name("local"), self.dtype, like.axes, written=True)
        self.draft.write(f"{made.name} = zeros({self.dtype}, {', '.join(map(str, made.axes))})")
        return made

    def _near(self, grid, names, reach=MARGIN):
        return grid[[plus(name, MARGIN + self.chance.randint(-reach, reach)) for name in names]]

    def _mixed(self, terms):
        """Any wrong term changes the result, which stays finite and exact."""
        if self.dtype[0] == "f":
            return f"({' + '.join(terms)}) * {self.chance.pick(0.25, 0.125)} + 1"
        return " + ".join(f"{term} * {self.chance.pick(1, 3, 5, 7)}" for term in terms) + " + 1"

    def _range(self, index):
        size = index.size
        return self.chance.pick(size, size, size, f"1, {size}", f"{size} - 1", f"{size} // 2, {size}")

    def _sweep(self, target, sources, rank, *more):
        chance, draft, names = self.chance, self.draft, [index.name for index in AXES[:rank]]

        def nest(indices):
            if indices:
                with draft.loop(indices[0], self._range(indices[0])):
                    return nest(indices[1:])
            reach, element = chance.pick(1, 1, 2), self._near(target, names, chance.pick(0, 0, 0, 1))
            terms = [self._near(chance.pick(*sources), names, reach) for _ in range(chance.pick(1, 2, 3))]
            terms += chance.pick([], [], [element])
            if chance.percent(15):
                clamped = chance.pick("max(i - 1, 0)", "min(i + 3, M - 1)", "i", "(i + 1) % M")
                terms.append(chance.pick(*sources)[[clamped, *names[1:]]])
            if chance.percent(15):
                draft.write(f"window = {self.dtype}(0)")
                with draft.loop(Index("p", 3)):
                    draft.write(f"window = max(window, {chance.pick(*sources)[['i + p', *names[1:]]]})")
                terms.append("window")
            return draft.write(f"{element} = {self._mixed([*terms, *more])}")

        nest(AXES[:rank])

    def _border(self, target, source, rank):
        row, inner = self.chance.pick(("1", "2"), ("M + 2", "M + 1"), ("M // 2", "M // 2 + 1")), AXES[1:rank]
        with self.draft.nest(inner):
            names = [plus(index.name, MARGIN) for index in inner]
            self.draft.write(f"{target[[row[0], *names]]} = {self._mixed([source[[row[1], *names]]])}")

    def time_steps(self):
        chance, draft, rank = self.chance, self.draft, self.chance.pick(1, 1, 2, 2, 2, 3)
        grids = [self._grid(rank) for _ in range(chance.pick(2, 2, 3))]
        steps = chance.pick(2, 3, 5, 7)
        with draft.loop(Index("t", steps), chance.pick(steps, steps, f"{steps}, 0, -1", f"1, {2 * steps}, 2")):
            more = [draft.variable(self.dtype, f"{self.dtype}(t % 3)")] * chance.percent(30)
            if chance.percent(20):
                grids[0] = self._temporary(grids[0])
            for at in range(chance.pick(2, 2, 3, 4)):
                target = grids[at % len(grids)]
                others = [each for each in grids if each is not target or chance.percent(4)]
                self._sweep(target, others, rank, *more)
                if chance.percent(25):
                    self._border(target, chance.pick(*grids), rank)
            if chance.percent(15):
                probe = draft.parameter(self.dtype, [fixed(2 * steps + 1)], written=True)
                draft.write(f"{probe['t']} = {grids[0][['M // 2', *['2'] * (rank - 1)]]}")

    def pipeline(self):
        chance, draft, rank = self.chance, self.draft, self.chance.pick(1, 2, 2, 2)
        stages, output = [self._grid(rank, written=False)], self._grid(rank)
        for _ in range(chance.pick(1, 1, 2, 3)):
            made = self._temporary(output)
            for _ in range(chance.pick(1, 1, 1, 2)):
                self._sweep(made, stages[-2:], rank)
            if chance.percent(20):
                self._border(made, chance.pick(made, stages[-1]), rank)
            stages.append(made)
        is_read_first = len(stages) > 2 and {output, stages[0]} <= set(draft.plain)
        draft.in_place = (output.name, stages[0].name) if is_read_first else None
        self._sweep(output, stages[-2:], rank, self._near(stages[-1], [index.name for index in AXES[:rank]]))

    def table(self):
        """Each cell needs some of those around it, before or after they are overwritten."""
        chance, draft, names = self.chance, self.draft, ["i", "j"]
        tables = [self._grid(2) for _ in range(chance.pick(1, 1, 2))]
        left, top = (draft.buffer("u8", [index]) for index in AXES[:2])
        row = draft.buffer(self.dtype, self._axes(2)[1:], written=True) if chance.percent(15) else None
        ways = [chance.pick(1, 1, 1, -1) for _ in names]
        bounds = [self._range(x) if way > 0 else f"{x.size} - 1, -1, -1" for x, way in zip(AXES, ways, strict=False)]
        draft.write(f"best, at = {self.dtype}(0), -1")

        def near():
            if row and chance.percent(60):
                return self._near(row, "j", 1)
            return self._near(chance.pick(*tables), names, chance.pick(1, 1, 1, 2))

        with draft.loop(AXES[0], bounds[0]):
            draft.write(f"run = {self.dtype}({left['i']})")
            if chance.percent(25):
                draft.write(f"{tables[0][plus('i', chance.pick(2, 2, 1, 3)), chance.pick(1, 1, 2, 4)]} = run")
            with draft.loop(AXES[1], bounds[1]):
                for table in tables:
                    cell, before = table["i + 2", "j + 2"], table["i + 2", plus("j", MARGIN - ways[1])]
                    cell = row["j + 2"] if row and chance.percent(70) else cell
                    terms = [before, *(near() for _ in range(chance.pick(1, 2, 3))), *["run"] * chance.percent(30)]
                    test = chance.pick(f"{left['i']} < {top['j']}", "i == 0 or j == 0", f"{near()} > 2")
                    if chance.percent(60):
                        draft.write(f"{cell} = {self._mixed(terms)}")
                    else:
                        draft.write(f"if {test}:", f"    {cell} = {self._mixed([near()])}")
                        draft.write(*["else:", f"    {cell} = {self._mixed(terms)}"] * chance.percent(75))
                draft.write(*[f"run = {cell}"] * chance.percent(40))
                record = [f"if {cell} > best:", f"    best, at = {cell}, i * 1000 + j"]
                draft.write(*chance.pick([], [], [f"best = max(best, {cell})"], record))
            if chance.percent(25):
                draft.write(f"{tables[0][plus('i', chance.pick(2, 2, 3)), plus('N', chance.pick(2, 2, 0))]} = run")
        for name, dtype in (("best", self.dtype), ("at", "i64")):
            draft.write(f"{draft.buffer(dtype, [], written=True)[0]} = {name}")

    def filtered_rows(self):
        """Independent rows, each with a recurrence or two."""
        chance, draft = self.chance, self.draft
        source = draft.buffer(chance.pick(self.dtype, self.dtype, "u8"), self._axes(2))
        output, last = self._grid(2), draft.buffer(self.dtype, [AXES[0]], written=True)
        is_alike = {output, source} <= set(draft.plain) and source.dtype == self.dtype
        with draft.loop(AXES[0]):
            draft.write(f"level, older = {self.dtype}(1), {self.dtype}({source['i', 0]})")
            passes = chance.pick(1, 1, 2)
            for _ in range(passes):
                is_back, sample = chance.percent(30), f"{self.dtype}({source['i', 'j + 2']})"
                with draft.loop(AXES[1], "N - 1, -1, -1" if is_back else "N"):
                    if chance.percent(30):
                        is_alike, before = False, output["i", "j + 3" if is_back else chance.pick("j", "j + 1")]
                        draft.write(f"{output['i', 'j + 2']} = {self._mixed([before, sample])}")
                        continue
                    draft.write(f"level, older = {self._mixed(['level', 'older', sample])}, level")
                    draft.write(*[f"{output['i', 'j + 2']} = level"] * chance.percent(85))
                    draft.write(*[f"older = {sample}"] * chance.percent(20))
            draft.write(f"{last['i']} = level")
        draft.in_place = (output.name, source.name) if is_alike and passes == 1 else None
