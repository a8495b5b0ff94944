"""Compiles mutations of valid MLIR. Each must give a result or an error with its place: no crash, hang or exception.

    python tools/fuzz_mlir.py --seconds 600 --seed 1 --out findings

It writes the first input for each kind of failure to the folder, and exits with 1 if there were any.
"""

import argparse
import multiprocessing
import random
import re
import resource
import sys
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from lanewise_mlir.frontend.excerpt import excerpt
from lanewise_mlir.frontend.outline import Outline
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import new_context
from mlir import ir

import lanewise
from lanewise.limits import Limits

ROOT = Path(__file__).parents[1]
LONGEST_COMPILE = 60  # seconds on the clock
MOST_MEMORY = 6 << 30
TARGETS = ["cpu"] * 6 + ["mlir", "cuda:sm_90"]
NUMBERS = [*range(-2, 10), 16, 63, 64, 255, 1000, 1 << 31, 1 << 32, 1 << 47, 1 << 62, (1 << 63) - 1, -(1 << 63), "?"]
TYPES = ["i1", "i8", "ui8", "si16", "i32", "i64", "index", "f16", "bf16", "f32", "f64", "i0", "f80", "complex<f32>"]
NOISE = [*'(){}[]<>"\\%@#!^:,=?*-.\n\r\té', "//", "{-#", "#-}", "loc(", "->", "\\FF", "module {", "attributes {"]
NUMBER = r"(?:(?<![\w%#.])|(?<=[\d?]x))(?:\d+(?![\d.])|\?)"
TYPE = r"(?:\b|(?<=x))(?:[su]?i\d+|b?f\d+|index)\b"
VALUE, OPERATION, SYMBOL = r"%[\w#]+", r"\b[a-z]+\.[a-z_0-9]+", r"[@#!][\w.]+"
GROUP = r"\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}|<[^<>]*>"


def seeds():
    """The valid modules of the tests and examples. Each function also comes alone, and in generic form."""
    found = []
    for path in sorted([*ROOT.glob("examples/mlir/*.mlir"), *ROOT.glob("tests/mlir/**/*.mlir")]):
        text = path.read_text()
        outline = Outline(Source(text, Limits()))
        names = [item.name[1:] for item in outline.items if item.kind.endswith(".func") and item.body]
        found += [text] * (len(names) < 4)
        for name in names:
            with suppress(lanewise.CompileError), new_context() as context:
                context.allow_unregistered_dialects = True
                alone = re.sub(r"\s*\n", "\n", excerpt(outline, name).text)
                if "dense_resource" not in alone:
                    found += [alone, alone, ir.Module.parse(alone).operation.get_asm(print_generic_op_form=True)]
    return found


def mutated(rng, text, corpus):
    """Most mutations keep the syntax, so that they get past the parser."""

    def pick(pattern, within=text):
        return rng.choice(re.findall(pattern, within) or [""])

    def change(pattern, new, everywhere=False):
        if not (places := list(re.finditer(pattern, text))):
            return text
        old = rng.choice(places)
        if everywhere:
            return re.sub(pattern, lambda each: str(new) if each[0] == old[0] else each[0], text)
        return text[: old.start()] + (new(old[0]) if callable(new) else str(new)) + text[old.end() :]

    def reordered(group):
        parts = group[1:-1].split(",")
        return group[0] + ",".join(rng.choices(parts, k=max(len(parts) + rng.randint(-1, 1), 0))) + group[-1]

    other = rng.choice(corpus)
    mutations = [
        (3, lambda: change(NUMBER, rng.choice(NUMBERS))),
        (4, lambda: change(NUMBER, rng.choice(NUMBERS), everywhere=True)),
        (1, lambda: change(TYPE, rng.choice(TYPES))),
        (3, lambda: change(TYPE, rng.choice(TYPES), everywhere=True)),
        (5, lambda: change(VALUE + r"(?!\w| =|:)", pick(VALUE))),
        (2, lambda: change(OPERATION, pick(OPERATION, other))),
        (2, lambda: change(r"\b(?:arith|math)\.\w+", pick(r"\b(?:arith|math)\.\w+", other))),
        (1, lambda: change(SYMBOL, pick(SYMBOL))),
        (
            2,
            lambda: change(
                r"\b[ds]\d\b", pick(r"\b[ds]\d\b") + rng.choice(["", " + 1", " * -2", " mod 0", " ceildiv 3"])
            ),
        ),
        (1, lambda: change("parallel|reduction", rng.choice(["parallel", "reduction"]))),
        (1, lambda: change("tensor|memref", rng.choice(["tensor", "memref"]), everywhere=True)),
        (3, lambda: change(GROUP, reordered)),
        (1, lambda: change(GROUP, lambda group: group[0] + group[-1])),
        (1, lambda: change(GROUP, pick(GROUP, other))),
        (1, lambda: change(r"(?<=[{ ])\w+ = (?:array<[^>]*>|[^,}]*),?", "")),
        (
            2,
            lambda: change(
                r".*\n", lambda line: rng.choice(["", line * 2, line + pick(r".*\n"), line + pick(r".*\n", other)])
            ),
        ),
        (2, lambda: change(r"(?s).", lambda old: rng.choice(["", old]) + rng.choice(NOISE))),
    ]
    weights, makers = zip(*mutations, strict=True)
    return rng.choices(makers, weights)[0]()


def outcome(text, target):
    """`compiled`, an error's code, or `FAILED` and how."""
    try:
        lanewise.compile(text, language="mlir", target=target, cache=False)
    except lanewise.CompileError as error:
        first = error.diagnostics[0]
        if first.code == "invalid-ir" or not (1 <= first.line <= text.count("\n") + 1 and first.column >= 1):
            return f"FAILED {first.code}: {re.sub(r'`[^`]*`', '', first.message)}"
        return first.code + (" in a pass" if "bufferized" in first.message else "")
    except lanewise.LimitError:
        return "limit"
    except Exception as error:
        # One that was raised where MLIR is read has its traceback as a note.
        trace = "".join(getattr(error, "__notes__", [traceback.format_exc()]))
        file, line = re.findall(r'File "(.*)", line (\d+)', trace)[-1]
        return f"FAILED {type(error).__name__} at {Path(file).name}:{line}"
    return "compiled"


def serve(pipe):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    with suppress(EOFError):
        while True:
            given, start = pipe.recv(), cpu_time()
            pipe.send((outcome(*given), cpu_time() - start))


def cpu_time():
    """Of this process, the one that reads MLIR for it, and that one's forks."""
    ours = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (ours, *ours.children()))


class Child:
    """A process that compiles, and is replaced when it dies or hangs."""

    def __init__(self):
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def attempt(self, text, target):
        """The outcome, and the CPU time that it took."""
        self.pipe.send((text, target))
        if has_ended := self.pipe.poll(LONGEST_COMPILE):
            with suppress(EOFError):
                return self.pipe.recv()
        self.stop()
        how = f"crash with {self.process.exitcode}" if has_ended else "hang"
        self.__init__()
        return f"FAILED {how}", 0

    def stop(self):
        self.process.kill()
        self.process.join()


def fuzz(seed, seconds, inputs=sys.maxsize):
    """Yields each input with its target and outcome, until the compiles have had so much CPU time."""
    rng, corpus, child = random.Random(seed), seeds(), Child()
    try:
        for _ in range(inputs):
            text, target = rng.choice(corpus), rng.choice(TARGETS)
            for _ in range(rng.choice([1, 1, 1, 2, 3])):
                text = mutated(rng, text, corpus)
            if text in corpus:
                continue
            found, spent = child.attempt(text, target)
            yield text, target, found
            if (seconds := seconds - spent) <= 0:
                return
    finally:
        child.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time in compiles")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("build/fuzz-mlir"))
    options, counts = parser.parse_args(), Counter()
    options.out.mkdir(parents=True, exist_ok=True)
    for number, (text, target, found) in enumerate(fuzz(options.seed, options.seconds)):
        counts[found] += 1
        if found.startswith(("FAILED", "mlir-failed in")) and (counts[found] == 1 or " at " not in found):
            (path := options.out / f"{options.seed}-{number}.mlir").write_text(text, newline="")
            print(f"{path} for {target}: {found}", flush=True)
    print(f"{counts.total()} inputs", *(f"{count:7} {found}" for found, count in counts.most_common()), sep="\n")
    return any(found.startswith("FAILED") for found in counts)


if __name__ == "__main__":
    sys.exit(main())
