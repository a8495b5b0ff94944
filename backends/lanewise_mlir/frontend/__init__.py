"""Reads MLIR into the loop IR: cut out what the entry reaches, parse, check, bufferize with MLIR's passes, import."""

from mlir import ir

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Kernel
from lanewise.limits import Limits
from lanewise_mlir.frontend.admission import admit
from lanewise_mlir.frontend.bufferization import bufferize
from lanewise_mlir.frontend.constants import Constants
from lanewise_mlir.frontend.excerpt import excerpt
from lanewise_mlir.frontend.kernel import import_kernel
from lanewise_mlir.frontend.outline import Outline
from lanewise_mlir.frontend.reductions import as_sums
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import new_context


def parse(text: str, entry: str | None, limits: Limits) -> Kernel:
    source = Source(text, limits)
    outline = Outline(source)
    wanted = excerpt(outline, entry)
    with new_context() as context:
        context.allow_unregistered_dialects = True  # for other tools' attributes
        try:
            module = ir.Module.parse(as_sums(wanted.text))
        except ir.MLIRError as error:
            raise source.errors(error, "syntax") from None
        try:
            function = admit(module, wanted.entry, source)
            notes = bufferize(
                module, function, Constants(source, outline.resources), source, Source(wanted.text, limits)
            )
            return import_kernel(module, function, source, notes)
        except RecursionError:
            raise CompileError(Diagnostic(1, 1, "too-deep", "the nesting depth is too great to compile")) from None
