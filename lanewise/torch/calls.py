"""A kernel or a jit function that a compiled model calls, as an operator that declares what it writes and returns.

Dynamo traces `call`, which runtime/tracing.py leads it to. Any of its back ends can run the operator.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from torch._C._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.exc import unimplemented
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._subclasses.fake_tensor import is_fake, unset_fake_temporarily
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, optimization_hint
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from lanewise.errors import LanewiseError
from lanewise.runtime.table import SHORT_EXTENT
from lanewise.specializer import Function
from lanewise.specializer.host.outline import Blank, Outline, Unknown

_SCALARS = {bool: "bool", int: "SymInt", float: "float", torch.SymInt: "SymInt"}

_library = torch.library.Library("lanewise", "FRAGMENT")
_handles: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
_kernels: WeakValueDictionary[int, Any] = WeakValueDictionary()
_numbers = count()


def call(kernel: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    if _fits_a_graph((*args, *named.values())):
        return _in_graph(_handle(kernel), args, named)
    return untraced(kernel, args, named)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def untraced(function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    return function(*args, **named)


def _fits_a_graph(value: Any) -> bool:
    if type(value) is tuple:
        return all(_fits_a_graph(each) for each in value)
    return value is None or isinstance(value, (torch.Tensor, bool, int, float, str))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _handle(kernel: Any) -> int:
    _kernels[handle := _handles.setdefault(kernel, next(_numbers))] = kernel
    return handle


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _in_graph(handle: int, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """Dynamo and AOTAutograd run it on fake tensors. With real ones, it is just the call."""
    kernel, (leaves, structure) = _kernels[handle], tree_flatten((tuple(args), dict(named)))
    if not any(map(is_fake, leaves)):
        if torch.compiler.is_compiling() and torch._guards.detect_fake_mode():
            _break(kernel, "it is given no tensor")
        return kernel(*args, **named)
    leaves = [
        float(x) if isinstance(x, torch.SymFloat) else bool(x) if isinstance(x, torch.SymBool) else x for x in leaves
    ]
    try:
        written, result, shapes = _outline(kernel, *tree_unflatten(leaves, structure))
    except (Unknown, LanewiseError, TypeError) as error:  # the call itself will raise what is an error
        _break(kernel, str(error))
    kinds = tuple(_kind(leaf, at, written) for at, leaf in enumerate(leaves))
    parts, form = tree_flatten(result)
    new = tuple(at for at, part in enumerate(parts) if isinstance(part, Blank))
    passed = (leaf for leaf, kind in zip(leaves, kinds, strict=True) if isinstance(kind, str))
    made = iter(tree_leaves(_operator(handle, structure, kinds, new, shapes)(*passed)))
    return tree_unflatten([next(made) if at in new else part for at, part in enumerate(parts)], form)


# After a graph break it runs as plain Python, and Dynamo must leave it and all that it calls alone.
for _function in (_in_graph, _handle):
    set_code_exec_strategy(_function.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP))


def _break(kernel: Any, reason: str) -> None:
    explanation = f"{kernel!r} runs outside the graph: {reason}"
    unimplemented(gb_type=explanation, context="", explanation=explanation, hints=[])


class _Constant(NamedTuple):
    value: object


def _kind(leaf: Any, at: int, written: Sequence[Any]) -> str | _Constant:
    """Its type in a schema."""
    if isinstance(leaf, torch.Tensor):
        return f"Tensor(a{at}!)" if any(leaf is each for each in written) else "Tensor"
    return _SCALARS.get(type(leaf)) or _Constant(leaf)


def _outline(kernel: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Outline:
    leaves, structure = tree_flatten((args, named))
    if torch.is_grad_enabled() and any(getattr(leaf, "requires_grad", False) for leaf in leaves):
        raise Unknown("a tensor requires grad, but a kernel has no derivative")
    if isinstance(kernel, Function):
        if has_free_unbacked_symbols([x for x in leaves if isinstance(x, torch.Tensor | torch.SymInt)]):
            raise Unknown("the data decides the shape of an argument")
        samples = tree_unflatten(list(map(_sample, leaves)), structure)
        with _disable_current_modes():
            outline = kernel.outliner(*samples[0], **samples[1])
        return outline(*args, **named)
    holder = getattr(kernel, "result", None) or getattr(kernel, "launcher", kernel)
    given = dict(zip((each.name for each in holder.signature), args, strict=False)) | dict(named)
    return Outline([given.get(each.name) for each in holder.signature if each.is_output], None, "")


def _sample(leaf: Any) -> Any:
    """A real argument of the same kind, whose memory is never touched."""
    if isinstance(leaf, torch.SymInt):
        return optimization_hint(leaf)
    if not isinstance(leaf, torch.Tensor):
        return leaf
    if not leaf.is_cpu:
        raise Unknown(f"a tensor is on {leaf.device}")
    if leaf.ndim and leaf.shape[-1] <= SHORT_EXTENT:
        int(leaf.shape[-1])  # this and the comparison each add a guard
    shape, strides = (list(map(optimization_hint, each)) for each in (leaf.shape, leaf.stride()))
    with unset_fake_temporarily(), _disable_current_modes():
        return torch.empty_strided(shape, strides, dtype=leaf.dtype)


@cache
def _operator(
    handle: int, structure: Any, kinds: tuple[str | _Constant, ...], new: tuple[int, ...], shapes: str
) -> Any:
    """`new` has the places of the new tensors among the leaves of the result, and `shapes` says how they are made."""

    def arguments(passed: Sequence[Any]) -> Any:
        pending = iter(passed)
        return tree_unflatten([next(pending) if isinstance(kind, str) else kind.value for kind in kinds], structure)

    def returned(result: Any, make: Callable[[Any], Any]) -> Any:
        parts = tree_leaves(result)
        return make(parts[new[0]]) if len(new) == 1 else tuple(make(parts[at]) for at in new) or None

    def run(*passed: Any) -> Any:
        args, named = arguments(passed)
        return returned(_kernels[handle](*args, **named), lambda tensor: tensor)

    def fake(*passed: Any) -> Any:
        with torch.no_grad():
            return returned(_outline(_kernels[handle], *arguments(passed)).result, _empty) if new else None

    parameters = ", ".join(f"{kind} x{at}" for at, kind in enumerate(kinds) if isinstance(kind, str))
    schema = f"({parameters}) -> {'Tensor' if len(new) == 1 else '(' + ', '.join(['Tensor'] * len(new)) + ')'}"
    # Inductor's cache on disk knows an operator by its name, which in another run may be that of other code.
    digest = hashlib.sha256(f"{schema}{shapes}".encode()).hexdigest()[:16]
    name = f"call{next(_numbers)}_{digest}"
    _library.define(name + schema, tags=[torch.Tag.needs_exact_strides])
    _library.impl(name, lambda *passed: untraced(run, passed, {}), "CompositeExplicitAutograd")
    torch.library.register_fake(f"lanewise::{name}", fake, lib=_library)
    return getattr(torch.ops.lanewise, name).default


def _empty(blank: Blank) -> torch.Tensor:
    return torch.empty(blank.shape, dtype=getattr(torch, blank.dtype)).permute(blank.order)
