"""Seeded functions for `lanewise.jit`, with arguments to call them on.

A function grows by one random statement at a time, which is kept only if plain Python runs it. Every float on the way
has to be a small multiple of a power of two, so no order of summing can change a comparison.
"""

import ast
import importlib.util
import random
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lanewise.errors import KernelError
from support.jitted import assert_same

HELPERS = """\
import math
import numpy as np
TABLE = np.array([2, 0, 1, 1])
def find(x, limit):
    for i, value in enumerate(x):
        if value > limit:
            return i
    return -1
def nested(m, limit=1):
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            if m[i, j] > limit:
                return i - j
        if i > 2:
            break
    else:
        return 1
    return 0
def bump(x):
    if len(x) == 0:
        return 0
    x[0] = x[-1]
    x[-1] = 1
    return 1
def either(c, x, y):
    if c:
        return x
    return y
def mirrored(x):
    if len(x) % 2:
        return x[::-1].copy()
    out = np.zeros_like(x)
    out[1:] = x[:-1]
    return out
"""
DTYPES = [
    "f8",
    "f8",
    "f8",
    "f8",
    "f4",
    "f4",
    "i8",
    "i8",
    "i4",
    "i4",
    "i2",
    "i1",
    "u1",
    "u2",
    "u4",
    "u8",
    "?",
    "c16",
    "c8",
]
MOST_LINES = 24
SIZES = [(7, 6), (18, 5), (5, 9)]
SMALL_SIZES = [(0, 5), (1, 5), (5, 0), (5, 1), (2, 3), (1, 1), (3, 2)]
LAYOUTS = [
    *[lambda x: x] * 5,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    lambda x: np.repeat(x, 2, axis=0)[::2],
    lambda x: x[::-1].copy()[::-1],
    lambda x: np.flip(np.flip(x).copy("F")),
]
OVERLAPS = [lambda x: x, lambda x: x[1:], lambda x: x[::-1], lambda x: x[1:].T, lambda x: x[..., ::-1]]

# Each `<kind>` is replaced by a random piece of that kind. `<same>` repeats the piece before it.
GRAMMAR = {
    "array": """
        (<A> <op> <A>); (<A> <op> <A>); (<A> <op> <S>); (<S> <op> <A>); (<A> + <A>); (<A> * <const>); (-<A>); (~<A>);
        abs(<A>); (<A> ** 2); (<A> @ <A>); np.dot(<A>, <a>); <mask>; <view>; <view>; <view>; <view>; <A>[<key>];
        <A>[<key>, <key>]; <A>.T; <A>.copy(); <A>.astype(<dtype>); np.where(<mask>, <A>, <any>);
        np.where(<mask>, <S>, <any>); np.clip(<A>, <const>, <any>); np.maximum(<A>, <any>); np.minimum(<any>, <A>);
        <A>.<reduction>(axis=<axis>); np.<reduction>(<A>, axis=<axis>, keepdims=True); <A>[<mask>];
        <A>.<reduction>(<axis>); <a>[<same> > <const>]; <A>[<picks>]; <A>[<key>, <picks>]; <A>[<picks>, <same>];
        np.zeros_like(<A>); np.ones(<shape>, <dtype>); np.zeros(<shape>); np.full(<shape>, <S>); np.arange(<extent>);
        np.full_like(<A>, <const>); np.arange(<I>, <I>, <step>); np.array([<S>, <S>, <S>]); <A>.reshape(-1);
        <A>.reshape(<shape>); <A>.flatten(); np.concatenate((<A>, <A>)); np.<unary>(<A>); <library>;
        mirrored(<A>); either(<C>, <a>, <a>); (<A> if <C> else <same>[::-1]); <A>.real; <A>.imag""",
    "library": """
        np.cumsum(<A>); np.cumsum(<A>, axis=<axis>); np.roll(<A>, <I>); np.diff(<A>); np.sort(<A>);
        np.outer(<A>, <A>); np.stack((<A>, <same>), axis=<axis>); np.hstack((<A>, <A>)); np.unique(<A>);
        np.flip(<A>); np.eye(<extent>); np.flatnonzero(<A>); np.ascontiguousarray(<A>); np.ptp(<A>, axis=<axis>)""",
    "view": "<a>[<key>]; <a>[<slice>]; <a>[<key>, <key>]; <a>[..., <key>]; <a>.T; <a>[::-1]; <a>[1:]; <a>[:-1]",
    "mask": "(<A> <comparison> <any>); (<a> > 0); ((<A> > <const>) & (<same> != 0))",
    "picks": "TABLE; [0, -1]; np.arange(<extent>)[::-1]; (<A>.astype(np.int64) % 3 - 1)",
    "scalar": """
        <element>; <element>; <element>; <I>; (<S> <op> <S>); (<S> <op> <S>); (<S> + <S>); (-<S>); abs(<S>);
        float(<S>); <dtype>(<S>); <A>.<reduction>(); <A>.<reduction>(); (<A> @ <A>); np.<unary>(<S>); <S>.real;
        max(<S>, <same> * 2); min(float(<S>), 1.5); (<S> if <C> else -<same>); (<S> <comparison> <S>)""",
    "element": "<a>[<I>]; <a>[<I>]; <a>[<I>, <I>]; <a>[<I>][<I>]; <A>[<I>]; <a>[<I>, <I>, <I>]",
    "integer": """
        (<I> + <I>); (<I> - <I>); (<I> - 1); (<I> + 1); (-<I>); (<I> * 2); (<I> // <step>); (<I> % <step>); <extent>;
        min(<I>, <I>); max(<I>, <I>); abs(<I>); int(<S>); find(<A>, <const>); nested(<A>); bump(<a>);
        (<I> if <C> else <I>); (<I> or <I>); (<I> & 3); (<extent> - 1 - <I>); math.floor(<S>)""",
    "condition": """
        <S> <comparison> <S>; <element> > <const>; <I> <comparison> <I>; <I> % 2 == 0; (<C> and <C>); (<C> or <C>);
        (not <C>); <mask>.any(); <mask>.all(); 0 <= <I> < <extent>""",
    "any": "<A>; <S>",
    "extent": "len(<a>); <a>.shape[-1]; <a>.shape[0]; len(<A>); 3",
    "shape": "<extent>; <a>.shape; <A>.shape; (<extent>, <extent>); (-1, <extent>)",
    "key": "<I>; <I>; <slice>; <slice>; :; :; None",
    "slice": """
        1:; :-1; 1:-1; 2:; :-2; ::-1; ::2; <I>:; :<I>; <I>:<I>; <I>:<same> + 2;
        <I>:<I>:<step>; ::<step>; <I>::-1""",
    "step": "2; 3; -1; -2; <I>",
    "axis": "0; 0; 1; -1; (0, 1)",
    "const": "0; 1; 2; 3; -1; -2; 0.5; 1.5; -2.0",
    "op": "+; +; +; -; -; *; *; /; //; %; &; |; ^; >>; <<",
    "comparison": "<; <=; >; >=; ==; !=",
    "reduction": "sum; sum; sum; max; min; argmax; argmin; any; all; prod; mean",
    "unary": "floor; ceil; rint; sign; square; conj; logical_not; abs; trunc",
    "dtype": "np.float64; np.float32; np.int64; np.int32; np.uint8; np.int16; np.bool_; np.complex128",
    "target": """
        <a>[<I>]; <a>[<I>, <I>]; <view>; <view>; <a>[:]; <a>[<slice>]; <a>[<same> > <const>]; <a>[<picks>];
        <a>[<key>, <mask>]; <a>[<mask>]; either(<C>, <a>, <a>)[<key>]; <a>.real[<key>]""",
    "statement": """
        <new> = <A>; <new> = <A>; <new> = <A>; <new> = <view>; <new> = <S>; <new> = <I>; <a> = <A>;
        <a> = <same> + <any>; <a> = <same>[<slice>]; <s> = <S>; <s> += <S>; <s> = <same> <op> <S>; <i> = <I>;
        <i> += <I>; <a> <op>= <any>; <a> += <any>; <target> = <any>; <target> = <any>; <target> += <any>;
        <target> <op>= <any>; <element> = <S>; <element> += <S>; <swap>; <swap>; np.add(<A>, <any>, out=<view>);
        <a>[1:] = <same>[:-1]; <a>[:-1] += <same>[1:]; <a>[...] = <same>.T; <a> -= <same>[<I>]; bump(<a>);
        <i>, <i> = <I>, <I>; <a>.fill(<const>); <a>[<I>] = <same>[<I>] + <any>""",
    "loop": """
        for <new> in range(<extent>); for <new> in range(<extent>); for <new> in range(<I>); for <new> in <A>;
        for <new> in range(<I>, <I>); for <new> in range(<I>, <I>, <step>); for <new> in range(1, <extent> - 1);
        for <new>, <new> in enumerate(<A>); for <new>, <new> in zip(<A>, <A>); for <new> in reversed(<A>);
        for <new> in reversed(range(<I>, <extent>)); for <new> in (0, -1, 2); for <i> in range(<I>);
        for <new>, (<new>, <new>) in enumerate(zip(<a>, range(<I>, 9)), <I>)""",
}
GRAMMAR = {kind: [form.strip() for form in forms.split(";")] for kind, forms in GRAMMAR.items()}


class Unfit(Exception):
    """A piece that plain Python runs, but that has no place in a test."""


def kind_of(value):
    return (value.dtype, value.ndim) if isinstance(value, np.ndarray) else type(value)


def exact(value):
    if isinstance(value, np.ndarray | np.generic | int | float | complex):
        array = np.asarray(value)
        is_fit = array.dtype != "f2" and array.dtype != object and array.size < 3000 and array.ndim < 5
        if is_fit and (array.dtype.kind in "fc" or not isinstance(value, np.ndarray)):
            is_fit = (abs(array * 1.0) < 4000).all() and (np.round(array * 16.0) == array * 16.0).all()
        if not is_fit or (isinstance(value, np.ndarray) and not value.ndim):
            raise Unfit
    return value


def wide(value, is_product):
    """Arithmetic on narrow integer scalars is refused, as Numba and Python disagree on it."""
    if isinstance(value, np.integer | np.bool_) and value.itemsize < (8 if is_product else 4):
        raise Unfit
    return exact(value)


def real(value):
    if np.iscomplexobj(value):
        raise Unfit
    return value


def alike(condition, x, y):
    """Both are compiled, so the one that is not picked has to suit the same uses."""
    if (x.ndim, x.dtype.kind) != (y.ndim, y.dtype.kind):
        raise Unfit
    return x if condition else y


def _wrapped(name, node, *more):
    return ast.Call(ast.Name(name, ast.Load()), [node, *map(ast.Constant, more)], [])


class Watched(ast.NodeTransformer):
    """Has each value checked as it is computed."""

    def generic_visit(self, node):
        node = super().generic_visit(node)
        is_product = isinstance(getattr(node, "op", None), ast.Mult | ast.LShift)
        match node:
            case ast.BinOp() | ast.UnaryOp():
                return _wrapped("wide", node, is_product)
            case ast.AugAssign():
                name = re.search(r"\b([abcpqs]|v\d+)\b", ast.unparse(node.target))[0]
                return [node, ast.parse(f"wide({name}, {is_product})").body[0]]
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
                node.left, node.comparators[0] = _wrapped("real", node.left), _wrapped("real", node.comparators[0])
            case ast.Call():
                if re.search(
                    "max|min|clip|sort|unique|ptp|sign|rint|find|nested",
                    getattr(node.func, "attr", "") + getattr(node.func, "id", ""),
                ):
                    node.args = [_wrapped("real", each) for each in node.args]
                    if isinstance(node.func, ast.Attribute):
                        node.func.value = _wrapped("real", node.func.value)
                return _wrapped("exact", node)
        return node


_GLOBALS = {"exact": exact, "wide": wide, "real": real}
exec(HELPERS, _GLOBALS)
_GLOBALS["either"] = alike


def run(text, mode, names):
    tree = ast.fix_missing_locations(Watched().visit(ast.parse(text, mode=mode)))
    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("error")
        return eval(compile(tree, "<random>", mode), names)


class Program(NamedTuple):
    source: str
    calls: list  # each makes a fresh list of arguments


class Writer:
    def __init__(self, seed):
        self.random = choices = random.Random(seed)
        dtypes = choices.choices(DTYPES, k=choices.choice([1, 1, 2, 3]))
        shapes = choices.choice(
            [["n", "n", "n"], ["nm", "nm", "m"], ["nn", "n", "nn"], ["nm", "mn", "n"], ["nm2", "nm", "nm"]]
        )
        arrays = [(shape, choices.choice(dtypes), choices.choice(LAYOUTS)) for shape in shapes]
        number = choices.choice([float, float, np.dtype(dtypes[0]).type])

        def arguments(at, n, m, overlap=None):
            rng, made = np.random.default_rng([seed, at]), []
            for shape, dtype, layout in arrays:
                kind = np.dtype(dtype).kind
                real, imaginary = rng.integers(
                    -4 * (kind not in "ub"), 5, (2, *({"n": n, "m": m, "2": 2}[x] for x in shape))
                )
                values = {"c": real + 1j * imaginary, "f": real / 2, "b": real % 2}.get(kind, real)
                made.append(layout(values.astype(dtype)))
            if overlap and made[0].dtype == made[1].dtype:
                both = np.concatenate((made[0], made[0][:1]))
                made[0], made[1] = both[:-1], overlap(both)[:6][(0,) * (both.ndim - made[1].ndim)]
            return [*made, [2, 3, -2, 0, 1, 4][at], [1, 4, 3, -1, 0, 2][at], number(at + 1)]

        sizes = [*SIZES, choices.choice(SMALL_SIZES), (6, 6, choices.choice(OVERLAPS)), (41, 35)]
        self.calls = [lambda at=at, size=size: arguments(at, *size) for at, size in enumerate(sizes)]
        self.lines, self.count, self.fixed = ["def function(a, b, c, p, q, s):"], 0, set()
        self.scopes = self.probe(1)

    def probe(self, depth):
        """The variables at the end of what is written, for each call that gets there."""
        text, scopes = "\n".join([*self.lines, "    " * depth + "found.append(dict(locals()))"]), []
        run(text, "exec", names := _GLOBALS | {"found": []})
        for call in self.calls[: len(SIZES)]:
            names["found"], names["given"] = [], call()
            run("function(*given)", "eval", names)
            scopes += names["found"][:1] + names["found"][1:][-1:]
        if not scopes:
            raise Unfit
        return scopes

    def names(self, classes):
        return [name for name, value in self.scopes[0].items() if isinstance(value, classes) and name in self.visible]

    def expand(self, kind, depth):
        choose = self.random.choice
        if kind == "new":
            self.count += 1
            return f"v{self.count}"
        if kind in ("a", "s", "i"):
            return choose(self.names({"a": np.ndarray, "s": np.generic | float | complex, "i": int}[kind]))
        if kind == "swap":
            names = self.random.sample(self.names(choose([np.ndarray, int])), choose([2, 2, 3]))
            return f"{', '.join(names)} = {', '.join(names[1:] + names[:1])}"
        if kind in ("A", "S", "I", "C"):
            return self.checked(kind, depth - 1)
        last = ""

        def piece(match):
            nonlocal last
            found = last if match[1] == "same" else self.expand(match[1], depth)
            last = found if match[1] in ("a", "s", "A", "S", "I", "picks") and (not last or match[1] != "I") else last
            return found

        return re.sub(r"<(\w+)>", piece, choose(GRAMMAR[kind]))

    def checked(self, kind, depth):
        """An expression that has one type, of the kind that is asked for, wherever it is evaluated."""
        choose = self.random.choice
        rule, classes = {
            "A": ("array", np.ndarray),
            "S": ("scalar", np.generic | float | int | complex),
            "I": ("integer", int),
            "C": ("condition", bool | np.bool_),
        }[kind]
        for _ in range(4 if kind == "C" or (depth > 0 and self.random.random() < (0.3 if kind == "I" else 0.8)) else 0):
            with suppress(Exception):
                text = self.expand(rule, depth)
                values = [run(text, "eval", _GLOBALS | scope) for scope in self.scopes[:: max(len(self.scopes) - 1, 1)]]
                if (
                    isinstance(values[0], classes)
                    and (kind == "C" or type(values[0]) is not bool)
                    and len({kind_of(value) for value in values}) == 1
                ):
                    return text
        if kind == "I":
            return choose([*self.names(int), *self.names(int)[2:] * 3, "0", "1", "-1", "2"])
        return "p > 0" if kind == "C" else self.expand("a" if kind == "A" else choose(["s", "const"]), 0)

    def add(self, lines, depth):
        """Keeps these lines if they run, and leave each variable of a branch or a loop with its type."""
        saved = list(self.lines)
        self.lines += lines
        try:
            scopes = self.probe(depth)
            for scope in scopes if depth > 1 else ():
                if any(kind_of(scope[name]) != kind_of(self.scopes[0][name]) for name in self.visible):
                    raise Unfit
        except Exception:
            self.lines = saved
            return False
        self.scopes = scopes
        self.visible = {name for name in scopes[0] if name not in self.fixed and all(name in each for each in scopes)}
        return True

    def block(self, depth, count, in_loop):
        indent, chance = "    " * depth, self.random.random
        for _ in range(count * 6):
            if count == 0 or len(self.lines) > MOST_LINES:
                break
            with suppress(ValueError, IndexError):  # no variable of some kind
                if depth < 4 and chance() < 0.35 / depth**0.5:
                    count -= self.compound(depth, in_loop)
                elif depth > 1 and chance() < 0.15:
                    jump = self.random.choice(["break", "continue"] * in_loop + ["return a, b, p, s"])
                    count -= self.add([f"{indent}if {self.checked('C', 1)}:", f"{indent}    {jump}"], depth)
                else:
                    count -= self.add([indent + self.expand("statement", self.random.choice([2, 3, 3]))], depth)

    def compound(self, depth, in_loop):
        indent, form = "    " * depth, self.random.choice(["if", "if", "for", "for", "for", "while"])
        saved, outer = (list(self.lines), self.scopes), set(self.visible)
        if form == "while":
            self.fixed.add(fuel := self.expand("new", 0))
            test = self.random.choice(["", f" and {self.checked('C', 2)}"])
            heading = [f"{indent}{fuel} = 0", f"{indent}while {fuel} < 3{test}:", f"{indent}    {fuel} += 1"]
        else:
            heading = [indent + (f"if {self.checked('C', 2)}:" if form == "if" else f"{self.expand('loop', 2)}:")]
        for at, lines in enumerate(
            [heading, [f"{indent}else:"]][: 1 + (self.random.random() < (0.6 if form == "if" else 0.2))]
        ):
            if self.add([*lines, f"{indent}    pass"], depth + 1):
                self.block(depth + 1, self.random.randint(1, 3), in_loop or (form != "if" and not at))
            elif not at:
                return False
            self.fixed |= self.visible - outer
            self.visible = set(outer)
        if not self.add([], depth):
            self.lines, self.scopes = saved
        return self.lines is not saved[0]

    def program(self):
        self.visible = set(self.scopes[0])
        self.block(1, self.random.randint(2, 6), False)
        results = [*sorted(self.visible), self.checked("A", 3)]
        self.add([f"    results = {', '.join(results)}"], 1)
        returned = "results" if "results" in self.visible else ", ".join(results[:-1])
        return Program("\n".join([*self.lines, f"    return {returned}\n"]), self.calls)


def generate(seed):
    return Writer(seed).program()


def load(source, path):
    path.write_text(HELPERS + source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.function


def compare(compiled, program):
    """On each call that Python gets through with exact values."""
    run(program.source, "exec", names := dict(_GLOBALS))
    for call in program.calls:
        names["given"], ours = call(), call()
        try:
            want = run("function(*given)", "eval", names)
        except Exception:
            continue
        try:
            got = compiled(*ours)
        except KernelError as error:  # it may stop at a negative index or a stretched axis, once it has written
            assert "had to be stretched" in str(error)
            continue
        assert_same(got, want)
        assert_same(ours, names["given"])
