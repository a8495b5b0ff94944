"""The value check that every back end's tests use."""

import tempfile
import types
from dataclasses import replace
from pathlib import Path

import lanewise
from lanewise.frontend import parse
from lanewise.limits import Limits
from lanewise.verify import Promise, Trial, Verdict, verify, verify_isolated
from lanewise.verify.trials import edge_sizes, with_strides


def emulated(result):
    return result.load(emulate=True)


def parsed(source, entry=None):
    return parse(source, entry, Limits())[0]


def agree(source, target="cpu", *, options=None, sizes=None, values=("whole", "random"), **rest):
    """Compiles a kernel, asserts that it agrees with the interpreter, and returns the compile's result.

    sizes     A list of {name: size}, by default a sweep around the vector widths. Strides may be left out.
    values    Kinds of data to try at each size: "whole", "random", "wide", "edges" (see lanewise.verify.trials).
    fill      By parameter: a scalar, a list to repeat, a kind of data, or `lambda rng, count, sizes: ...`.
    aliases   {"y": ("x", 0)} passes x, from element 0 on, as y too. `may_refuse=True` allows a refusal of that.
    refused   True if the kernel must refuse every call. Otherwise at least one must be accepted and compared.
    load      Turns the result into a callable like `result.load()`'s; the default is `result.load(emulate=True)`.
    emit      The artifacts that `load` needs.
    isolate   False runs the artifact in this process, as a real GPU's driver needs.
    """
    per_trial = {name: rest.pop(name) for name in ("fill", "aliases", "may_refuse") if name in rest}
    trials = trials_of(source, sizes, values, (options or {}).get("bind", {}), **per_trial)
    return agree_on(trials, source, target, options=options, **rest)


def trials_of(source, sizes, values, bound=None, **fields):
    kernel, bound = parsed(source), bound or {}
    sizes = edge_sizes(kernel, bound) if sizes is None else [with_strides(kernel, bound | one) for one in sizes]
    kinds = [values] if isinstance(values, str) else values
    return [replace(Trial(one, kind, seed=seed), **fields) for seed, one in enumerate(sizes) for kind in kinds]


def agree_on(trials, source, target="cpu", *, options=None, load=None, emit=None, isolate=True, refused=False):
    """As `agree`, on given trials. With `refused=None` it does not mind how many are accepted."""
    options, load = options or {}, load or emulated
    kernel, promise = parsed(source), Promise.of(target, options.get("math", "default"))
    request = {"target": target, "options": options} | ({"emit": emit} if emit else {})
    try:
        result = _naming(source, lambda: lanewise.compile(source, cache=False, **request))
        if isolate:
            findings = verify_isolated(kernel, lambda: load(result), trials, promise)
        else:
            findings = _naming(source, lambda: list(verify(kernel, load(result), trials, promise)))
        assert_agreement(findings, refused)
    except Exception as error:
        error.add_note(f"with {request} and the kernel\n{source}")
        raise
    return result


def assert_agreement(findings, refused=False):
    wrong = [f"at {one.trial}: {one.detail}" for one in findings if one.verdict is Verdict.MISMATCH]
    assert not wrong, "\n".join(wrong[:3])
    verdicts = {finding.verdict for finding in findings}
    if refused:
        assert verdicts == {Verdict.REFUSED}, f"not every call was refused: {verdicts}"
    elif refused is not None:
        assert verdicts & {Verdict.EXACT, Verdict.CLOSE}, f"no values were compared: {verdicts}"


def _naming(source, action):
    """Runs `action` so that, if it kills the process, the fault handler's traceback names a file with the kernel."""
    with tempfile.TemporaryDirectory(prefix="lanewise-crash-") as folder:
        path = Path(folder, "kernel.lw")
        path.write_text(source, encoding="utf-8")

        def the_kernel_in_this_file(action):
            return action()

        return types.FunctionType(the_kernel_in_this_file.__code__.replace(co_filename=str(path)), {})(action)
