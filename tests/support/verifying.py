"""Verifies the IR after each pass."""

from lanewise.ir.verifier import InvalidIR, verify
from lanewise.passes.shared import SHARED


class Verifying:
    """An observer of passes. From the pass `schedule` until the next kernel's first, the IR is lowered."""

    def __init__(self):
        self.lowered = False

    def __call__(self, name, program):
        self.lowered = name == "schedule" or (self.lowered and name != SHARED[0].name)
        try:
            verify(program.kernel, lowered=self.lowered)
        except InvalidIR as fault:
            fault.add_note(f"after the pass {name}")
            raise
