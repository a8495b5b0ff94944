"""A function with the C ABI as a Python callable. The binder checks a new kind of call, and steps repeat it."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from lanewise.abi.parameters import Parameter
from lanewise.errors import KernelError
from lanewise.result import Reloadable
from lanewise.runtime import machine_code
from lanewise.runtime.binding import Arguments, Binder, refusal
from lanewise.runtime.dispatcher import Dispatcher, Outcome
from lanewise.runtime.meaning import torch_of
from lanewise.runtime.openmp import orphaned, without_pools
from lanewise.runtime.staging import copies_for, writing_back
from lanewise.runtime.steps import steps_for
from lanewise.runtime.tracing import is_watched, untraced_call


class LoadedKernel(Dispatcher, Reloadable):
    """Runs on host memory and without the GIL. With `copy`, it takes arrays of any layout, through copies."""

    def __init__(
        self,
        function: Any,
        signature: Sequence[Parameter],
        copy: bool = False,
        handler: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__()
        self.__name__ = self.__qualname__ = function.__name__
        self.function, self.signature, self._copy, self._handler = function, signature, copy, handler
        self._binder, self.thunk = Binder(signature), machine_code.thunk(signature)
        self.address = ctypes.cast(function, ctypes.c_void_p).value or 0

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"

    def with_handler(self, handler: Callable[..., Any]) -> "LoadedKernel":
        """The same kernel, but in place of raising a KernelError it returns `handler(error, *args, **named)`."""
        kernel = LoadedKernel(self.function, self.signature, self._copy, handler)
        kernel.reload = partial(self.with_handler, handler)
        return kernel

    def _slow(self, outcome: Outcome, /, *args: Any, **named: Any) -> Any:
        if is_watched():
            return untraced_call(self._slow, (outcome, *args), named)
        news = [tuple(named), *filter(torch_of, (*args, *named.values()))]
        if not isinstance(outcome, int) and self._introduce(news) and outcome is None:
            return self(*args, **named)
        try:
            if status := outcome if isinstance(outcome, int) else self._checked(outcome, args, named):
                raise refusal(status)
            return None
        except KernelError as error:
            if self._handler is None:
                raise
            failure = error
        return self._handler(failure, *args, **named)  # out here, so that what it raises has no context

    def _checked(self, key: bytes | None, args: Sequence[Any], named: Mapping[str, Any]) -> int:
        given = self._binder.by_name(args, named)
        try:
            arguments = self._binder.bind((), given)
        except KernelError:
            buffers = self._binder.buffers
            if not (copies := copies_for(buffers, given, self._binder.known_sizes(given), self._copy)):
                raise
        else:
            if key is not None:
                self._learn(key, given, arguments)
            return self._run(arguments)
        arguments = self._binder.bind((), given | copies)
        with writing_back(buffers, given, copies):
            return self._run(arguments)

    def _learn(self, key: bytes, given: Mapping[str, Any], arguments: Arguments) -> None:
        steps = steps_for(self.signature, given, arguments, self.thunk, self.address)
        if steps or all(arguments.sizes.values()):  # a factor of 0 may hide a size that the next call tells
            self._remember(key, steps)

    def _run(self, arguments: Arguments) -> int:
        with without_pools() if orphaned else nullcontext():
            status: int = self.function(*arguments.values)
        return status
