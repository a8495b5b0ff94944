"""Takes a kernel from a front end, which the passes can then rely on."""

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Kernel
from lanewise.ir.labels import labelled
from lanewise.ir.verifier import InvalidIR, verify
from lanewise.plugin import Frontend
from lanewise.request import Request


def kernel_of(frontend: Frontend, request: Request) -> tuple[Kernel, tuple[Diagnostic, ...]]:
    """The request's kernel, verified and with a label on each loop, and its warnings."""
    kernel, warnings = frontend.parse(request.source, request.entry, request.limits)
    try:
        verify(kernel)
    except InvalidIR as fault:
        blame = f"the {request.language} front end made invalid IR in `{fault.function}`"
        message = f"{blame}, against the rule `{fault.rule}`: {fault.message}"
        raise CompileError(Diagnostic.at(fault.loc, "invalid-ir", message)) from fault
    return labelled(kernel), warnings
