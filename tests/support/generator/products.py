"""Random nests that hide a product: triangles, factorizations, attention, padding. Many may not be rewritten."""

from support.generator.draft import Axis, Index

ROW, COLUMN, DEPTH = Index("i", "N"), Index("j", "N"), Index("k", "N")
SQUARE = [Axis("N", pad=1)] * 2


class Products:
    def __init__(self, expressions):
        self.draft, self.chance = expressions.draft, expressions.chance

    def _bounds(self, *outer):
        name = self.chance.pick(*outer)
        return self.chance.pick(name, f"{name} + 1", f"{name}, N", f"{name} + 1, N", f"N - {name}", "N", "1, N")

    def _element(self, buffer, *names, odd=0):
        names = self.chance.shuffled(names) if self.chance.percent(odd) else names
        return buffer[[f"{name} + 1" if self.chance.percent(odd // 2) else name for name in names]]

    def triangle(self):
        """A sum in two loops, whose operands may be what the nest writes."""
        chance, draft, dtype = self.chance, self.draft, self.chance.pick("f32", "f64", "i32", "i64")
        output, inputs = draft.buffer(dtype, SQUARE, written=True), [draft.buffer(dtype, SQUARE) for _ in range(2)]
        left, right = (output if dtype[0] == "i" and chance.percent(50) else each for each in inputs)
        draft.budget = 9000
        with draft.loop(ROW, chance.pick("N", "N", "N - 1, -1, -1")):
            scale = f" * {draft.variable(dtype, inputs[0][['i', 0]])}" if chance.percent(25) else ""
            with draft.loop(COLUMN, self._bounds("i")):
                draft.write(f"total = {output[['i', 'j']] if chance.percent(50) else f'{dtype}(0)'}")
                with draft.loop(DEPTH, self._bounds("i", "j")):
                    term = f"{self._element(left, 'i', 'k', odd=30)}{scale} * {self._element(right, 'k', 'j', odd=50)}"
                    draft.write(chance.pick("total += {}", "total -= {}", "total = min(total, {})").format(term))
                draft.write(f"{self._element(output, 'i', 'j', odd=20)} = total")
                if chance.percent(20):
                    draft.write(f"{output[['j', 'i']]} = total")

    def factorization(self):
        chance, draft, dtype = self.chance, self.draft, self.chance.pick("f32", "f64", "i32")
        a = draft.buffer(dtype, SQUARE, written=True)
        draft.budget = 9000

        def bounds(*outer):
            return self._bounds(*outer) if chance.percent(25) else "k + 1, N"

        if chance.percent(35):  # row by row
            a = draft.buffer("i32", SQUARE, written=True)
            with draft.loop(ROW), draft.loop(COLUMN, self._bounds("i") if chance.percent(20) else "i"):
                draft.write(f"total = {a[['i', 'j']]}")
                with draft.loop(DEPTH, self._bounds("i", "j") if chance.percent(20) else "j"):
                    draft.write(f"total -= {self._element(a, 'i', 'k', odd=10)} * {self._element(a, 'j', 'k', odd=30)}")
                draft.write(f"{a[['i', 'j']]} = total + {a[['j', 'j']]}")
            return
        with draft.loop(DEPTH), draft.loop(ROW, bounds("k")):
            if chance.percent(70):
                draft.write(f"{a[['i', 'k']]} {'+=' if dtype == 'i32' else '/='} {a[['k', 'k']]}")
            left = self._element(a, "i", "k", odd=10)
            left = draft.variable(dtype, left) if chance.percent(35) else left
            with draft.loop(COLUMN, chance.pick("k + 1, i + 1", "k, N") if chance.percent(35) else bounds("k", "i")):
                draft.write(f"{a[['i', 'j']]} -= {left} * {self._element(a, 'k', 'j', odd=30)}")

    def attention(self):
        """Two products around a row of scores, or one in a search."""
        chance, draft, dtype = self.chance, self.draft, self.chance.pick("f32", "f64", "i32")
        width, keys = Index("d", "M"), chance.pick("N", "N", "i + 1", "i")
        q, k, v = (draft.buffer(dtype, [ROW, width]) for _ in range(3))
        has_values = chance.percent(60)
        output = draft.buffer(dtype, [ROW, width] if has_values else [ROW], written=True)
        draft.budget = 9000
        with draft.loop(ROW):
            draft.write(f"top = {dtype}(-9)", f"score = zeros({dtype}, N)" if has_values else "at = 0")
            with draft.loop(COLUMN, keys):
                draft.write(f"total = {dtype}(0)")
                with draft.loop(width):
                    draft.write(f"total += {q[['i', 'd']]} * {k[['j', 'd']]}")
                if has_values:
                    draft.write("score[j] = total", "top = max(top, total)")
                else:
                    draft.write("if total > top:", "    top, at = total, j")
            if not has_values:
                draft.write(f"{output[['i']]} = at")
                return
            if chance.percent(40):
                draft.write(f"mass = {dtype}(0)")
                with draft.loop(COLUMN, keys):
                    draft.write("weight = score[j] - top", "mass += weight")
                    with draft.loop(width):
                        draft.write(f"{output[['i', 'd']]} += weight * {v[['j', 'd']]}")
                with draft.loop(width):
                    draft.write(f"{output[['i', 'd']]} -= mass")
                return
            with draft.loop(width):
                draft.write(f"weighted = {dtype}(0)")
                with draft.loop(COLUMN, chance.pick(keys, "N")):
                    draft.write(f"weighted += (score[j] - top) * {v[['j', 'd']]}")
                draft.write(f"{output[['i', 'd']]} = weighted")

    def cosine(self):
        """A product with sums of its operands alone, in its own loop or in others."""
        chance, draft, dtype = self.chance, self.draft, self.chance.pick("f32", "f64", "i32")
        width, output = Index("d", "M"), draft.buffer(dtype, [ROW, COLUMN], written=True)
        x, y = (draft.buffer(dtype, [ROW, width]) for _ in range(2))
        left, right = x[["i", "d"]], y[["j", "d"]]
        updates = [f"xy += {left} * {right}", f"xx += {left} * {left}", f"yy = max(yy, {right})"]
        draft.budget = 9000
        with draft.loop(ROW), draft.loop(COLUMN, self._bounds("i") if chance.percent(30) else "N"):
            draft.write(f"xy, xx, yy = {dtype}(0), {dtype}(1), {dtype}(-2)")
            for lines in [updates] if chance.percent(60) else [[each] for each in chance.shuffled(updates)]:
                with draft.loop(width):
                    draft.write(*lines)
            draft.write(f"{output[['i', 'j']]} = xy + xx - yy")

    def padded_convolution(self):
        chance, draft, dtype = self.chance, self.draft, self.chance.pick("f32", "f32", "f64", "i32")
        y, x, channel, filter_ = Index("i", "M"), Index("j", "N"), Index("c", "K"), Index("f", "L")
        taps = [Index("p", chance.pick(3, 2)), Index("q", 3)]
        is_last = chance.percent(40)
        image = draft.buffer(dtype, [y, x, channel] if is_last else [channel, y, x])
        layout, kept = [*taps, channel, filter_], [y, x, filter_] if is_last else [filter_, y, x]
        layout = layout if is_last else [filter_, channel, *taps]
        weights, output = draft.buffer(dtype, layout), draft.buffer(dtype, kept, written=True)
        place = ["i + p - 1", "j + q - 1"]
        draft.budget = 12000
        with draft.nest(kept):
            draft.write(f"total = {dtype}(1)")
            with draft.nest(taps if is_last else [channel, *taps]):
                test = f"if {place[0]} >= 0 and {place[0]} < M and {place[1]} >= 0 and {place[1]} < N"
                with draft.suite(test), draft.nest([channel] if is_last else []):
                    draft.write(f"total += {image[[*place, 'c'] if is_last else ['c', *place]]} * {weights[layout]}")
            draft.write(f"{output[kept]} = total")

    def shared_matrix(self):
        draft, dtype, row = self.draft, self.chance.pick("f32", "f64", "i32"), Index("i", "M")
        a, x = draft.buffer(dtype, [row, COLUMN]), draft.buffer(dtype, [COLUMN])
        output = draft.parameter(dtype, [Axis("N")], written=True)
        draft.budget = 9000
        with draft.loop(row):
            draft.write(f"total = {dtype}(0)")
            with draft.loop(COLUMN):
                draft.write(f"total += {a[['i', 'j']]} * {x[['j']]}")
            with draft.loop(COLUMN):
                draft.write(f"{output[['j']]} += {a[['i', 'j']]} * total")
