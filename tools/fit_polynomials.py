"""Derives the math library's polynomials and constants: `python tools/fit_polynomials.py` rewrites fitted_*.lw."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np
from numpy.polynomial.polynomial import polymul, polysub

mp.mp.prec = 1400
LIBRARY = Path(__file__).parent.parent / "lanewise" / "mathlib"
PRECISION = {"f32": 24, "f64": 53}
Curve = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    """A polynomial close to `curve` on [low, high]. An error of `tolerance(t)` in it is a relative error of 1."""

    name: str
    meaning: str
    terms: int
    low: float
    high: float
    curve: Curve
    tolerance: Curve | None = None  # the curve itself by default
    fixed: tuple[float, ...] = ()  # leading coefficients that must be exact


def lawson(basis: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The minimax solution, by least squares that reweights each point with its error."""
    scale = np.abs(basis).max(axis=0)
    weights = np.ones(len(residual))
    for _ in range(150):
        root = np.sqrt(weights / weights.sum())
        step = np.linalg.lstsq(basis / scale * root[:, None], residual * root, rcond=1e-15)[0] / scale
        weights = root**2 * np.abs(residual - basis @ step) + 1e-300
    return step


def rounded(value: mp.mpf, bits: int, rounding: str = "n") -> float:
    return float(mp.fadd(value, 0, prec=bits, rounding=rounding))


def chebyshev_polynomials(fit: Fit) -> list[np.ndarray]:
    """The coefficients of each, on the fit's range. Twenty plain powers are too much alike to solve for in f64."""
    width = mp.mpf(fit.high) - fit.low
    line = np.array([-1 - 2 * fit.low / width, 2 / width])
    found = [np.array([mp.mpf(1)]), line]
    while len(found) < fit.terms:
        found.append(polysub(2 * polymul(line, found[-1]), found[-2]))
    return found


@mp.workprec(200)
def solve(fit: Fit, bits: int) -> tuple[list[float], float]:
    """Rounds one coefficient at a time, and lets the later ones make up for it."""
    nodes = (1 - np.cos(np.pi * (np.arange(400) + 0.5) / 400)) / 2
    points = [mp.mpf(fit.low + (fit.high - fit.low) * node) for node in nodes]
    samples = [(t, fit.curve(t), (fit.tolerance or fit.curve)(t)) for t in points]
    weighted = np.array([[float(t**power / unit) for power in range(fit.terms)] for t, _, unit in samples])
    waves = np.polynomial.chebyshev.chebvander(2 * nodes - 1, fit.terms)
    powers = chebyshev_polynomials(fit)
    found = [mp.mpf(value) for value in (*fit.fixed, *[0] * (fit.terms - len(fit.fixed)))]

    def residual() -> np.ndarray:
        return np.array([float((exact - mp.polyval(found[::-1], t)) / unit) for t, exact, unit in samples])

    for first in range(len(fit.fixed), fit.terms):
        for _ in range(2):
            basis = weighted[:, first, None] * waves[:, : fit.terms - first]
            for step, wave in zip(lawson(basis, residual()), powers, strict=False):
                for power, coefficient in enumerate(wave, first):
                    found[power] += coefficient * step
        found[first] = mp.mpf(rounded(found[first], bits))
    return [float(value) for value in found], float(np.abs(residual()).max())


def pieces(value: mp.mpf, *widths: int) -> Iterator[float]:
    """Positive numbers of so many bits each that sum to `value`; being positive, they keep the sign of a zero."""
    for width in widths:
        piece = rounded(value, width, "d")
        value -= piece
        yield piece


def atanh_tail(t: mp.mpf, skipped: int) -> mp.mpf:
    """What follows the first terms of the series of 2 atanh(s) / s in t = s * s, over its leading power."""
    head = sum(2 * t**k / (2 * k + 1) for k in range(skipped))
    return (2 * mp.atanh(mp.sqrt(t)) / mp.sqrt(t) - head) / t**skipped


def erf_inner(t: mp.mpf) -> mp.mpf:
    """The y for which y (1 - 4 y y / 27), which peaks at 1, is erf(sqrt(t))."""
    return 3 * mp.sin(mp.asin(mp.erf(mp.sqrt(t))) / 3)


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    a = 3 * (1 + t) / (1 - t)
    return mp.erfc(a) * mp.exp(a * a)


def erfc_excess(t: mp.mpf) -> mp.mpf:
    """By how much (1 + 2 a) erfc(a) exp(a a) is above 1, where t + 1 / 2 = a / (a + 4)."""
    a = 4 * (0.5 + t) / (0.5 - t)
    return (1 + 2 * a) * mp.erfc(a) * mp.exp(a * a) - 1


def series_tail(name: str, meaning: str, terms: int, end: float, even: Curve) -> Fit:
    """For an even function of r that is 1 + t p(t), with t = r r and r up to `end`."""
    return Fit(
        *(name, f"({meaning} - 1) / t, t = r r", terms, 0, end**2),
        curve=lambda t: (even(mp.sqrt(t)) - 1) / t,
        tolerance=lambda t: even(mp.sqrt(t)) / t,
    )


def fits(real: str) -> Iterator[Fit]:
    narrow = real == "f32"
    half_ln2, quadrant, atanh_end = 0.34662, 0.797**2 if narrow else 0.7854**2, 0.02944
    yield Fit("exp", "exp(t)", 6 if narrow else 12, -half_ln2, half_ln2, mp.exp, fixed=(1,))
    yield Fit("exp2", "2 ** t", 6 if narrow else 12, -0.5, 0.5, lambda t: 2**t, fixed=(1,))
    yield Fit(
        *("expm1", "(exp(2 t) - 1 - 2 t) / (2 t t)", 5 if narrow else 11, -half_ln2 / 2, half_ln2 / 2),
        curve=lambda t: (mp.expm1(2 * t) - 2 * t) / (2 * t * t),
        tolerance=lambda t: mp.expm1(2 * t) / (2 * t * t),
    )
    terms = 4 if narrow else 7
    yield Fit("sin", "sin(r) / r, t = r r", terms, 0, quadrant, lambda t: mp.sinc(mp.sqrt(t)), fixed=(1,))
    yield Fit("cos", "cos(r), t = r r", terms + (not narrow), 0, quadrant, lambda t: mp.cos(mp.sqrt(t)), fixed=(1,))
    yield series_tail("cot", "r cot(r)", 4 if narrow else 9, quadrant**0.5, lambda r: r * mp.cot(r))
    yield series_tail("asin", "asin(r) / r", 5 if narrow else 12, 0.5, lambda r: mp.asin(r) / r)
    yield series_tail("atan", "atan(r) / r", 8 if narrow else 20, 1, lambda r: mp.atan(r) / r)
    yield series_tail("sinh", "sinh(r) / r", 2 if narrow else 5, half_ln2, lambda r: mp.sinh(r) / r)
    yield series_tail("cosh", "cosh(r)", 3 if narrow else 5, half_ln2, mp.cosh)
    last = 10.2 if narrow else 27.3
    yield Fit(
        *("erfc_excess", "((1 + 2 a) erfc(a) exp(a a) - 1) / s, s = a / (a + 4), t = s - 1 / 2", 10 if narrow else 22),
        *(-0.5, last / (last + 4) - 0.5),
        curve=lambda t: erfc_excess(t) / (t + 0.5),
        tolerance=lambda t: (erfc_excess(t) + 1) / (t + 0.5),
    )
    if narrow:
        yield Fit(
            *("log", "(log(1 + t) - t) / (t t)", 8, -0.2929, 0.4143),
            curve=lambda t: (mp.log1p(t) - t) / t**2,
            tolerance=lambda t: mp.log1p(t) / t**2,
        )
        yield Fit("log2", "log2(1 + t) / t", 9, -0.2929, 0.4143, lambda t: mp.log1p(t) / t / mp.ln2)
        yield Fit(
            *("erf", "y / x - 1, where erf(x) = y (1 - 4 y y / 27), t = x x", 9, 0, 3.92**2),
            curve=lambda t: erf_inner(t) / mp.sqrt(t) - 1,
            tolerance=lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t) / (1 - 4 * erf_inner(t) ** 2 / 9),
        )
        return
    yield Fit("log", "(2 atanh(s) / s - 2) / t, t = s s", 7, 0, atanh_end, lambda t: atanh_tail(t, 1), lambda t: 2 / t)
    yield Fit("pow", "the same less 2 / 3, over t", 7, 0, atanh_end, lambda t: atanh_tail(t, 2), lambda t: 2 / t**2)
    yield Fit("erf", "erf(x) / x - 1, t = x x", 12, 0, 1, lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t) - 1, lambda t: 1)
    yield Fit(
        *("erfc", "erfc(a) exp(a a), t = (a - 3) / (a + 3)", 12, -0.5, 1 / 3, scaled_erfc),
        tolerance=lambda t: mp.exp((3 * (1 + t) / (1 - t)) ** 2),
    )


def constants(real: str) -> Iterator[tuple[str, float]]:
    bits = PRECISION[real]
    short = 15 if real == "f32" else 40  # leaves room for any exponent as a factor
    yield from zip(("LN2_HEAD", "LN2_TAIL"), pieces(+mp.ln2, short, bits), strict=True)
    yield from zip(("LOG10_2_HEAD", "LOG10_2_TAIL"), pieces(mp.log10(2), short, bits), strict=True)
    yield from zip(("FUSED_1", "FUSED_2", "FUSED_3"), pieces(mp.pi / 2, bits, bits, bits), strict=True)
    widths = (33, 53) if real == "f32" else (33, 20, 33, 53)
    yield from ((f"PLAIN_{at}", piece) for at, piece in enumerate(pieces(mp.pi / 2, *widths), 1))
    if real == "f32":
        for at, value in enumerate(solve(POW_LOG2, 53)[0]):
            yield f"POW_{at}", value


POW_LOG2 = Fit("", "", 5, 0, 0.02944, lambda t: atanh_tail(t, 0) / mp.ln2)


def horner(terms: list[str], variable: str) -> list[str]:
    *lower, highest = terms
    return [f"p = muladd({'p' if at else highest}, {variable}, {term})" for at, term in enumerate(reversed(lower))]


def in_pairs(terms: list[str]) -> list[str]:
    """Horner's rule in t * t: one more multiplication, for half the latency."""
    pairs = [terms[at : at + 2] for at in range(0, len(terms), 2)]
    return ["u = t * t", *horner([f"muladd({pair[1]}, t, {pair[0]})" if pair[1:] else pair[0] for pair in pairs], "u")]


def polynomial(fit: Fit, real: str) -> str:
    coefficients, error = solve(fit, PRECISION[real])
    terms = [repr(value) if real == "f64" else str(np.float32(value)) for value in coefficients]
    if fit.terms < 8:
        steps = horner(terms, "t")
    elif fit.fixed:  # the leading term comes last, so that only one rounding is of its size
        steps = [*in_pairs(terms[1:]), f"p = muladd(p, t, {terms[0]})"]
    else:
        steps = in_pairs(terms)
    summary = f'"""{fit.meaning} on [{fit.low:.4g}, {fit.high:.4g}]; adds a relative error of {error:.1e}."""'
    return "\n    ".join([f"def {fit.name}_polynomial(t: {real}):", summary, *steps, "return p\n"])


def two_over_pi(words: int, cold: bool) -> str:
    bits = int(mp.floor(2 / mp.pi * 2 ** (64 * words)))
    steps = [
        f"    word = {bits >> 64 * (words - k) & 2**64 - 1:#018x} if k == {k} else word\n" for k in range(1, words + 1)
    ]
    head = 'def two_over_pi_word(k: i32):\n    """Word k of 2 / pi in binary; word 0 is its integer part."""\n'
    return "@cold\n" * cold + f"{head}    word = u64(0)\n{''.join(steps)}    return word\n"


def main() -> None:
    for real in PRECISION:
        head = "# Written by tools/fit_polynomials.py.\n\n"
        head += "".join(f"{name} = {value!r}\n" for name, value in constants(real))
        parts = [head, *(polynomial(fit, real) for fit in fits(real))]
        parts.append(two_over_pi(4, cold=False) if real == "f32" else two_over_pi(19, cold=True))
        (LIBRARY / f"fitted_{real}.lw").write_text("\n\n".join(parts))


if __name__ == "__main__":
    main()
