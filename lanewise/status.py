"""What a call returns. The numbers are part of the C ABI and never change."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    BAD_SIZE = 1
    OUT_OF_BOUNDS = 2
    ASSERTION_FAILED = 3
    MISALIGNED = 4
    BAD_VIEW = 5
    OVERLAP = 6
    BAD_INDEX = 7
    OUT_OF_MEMORY = 8
    UNSUPPORTED_CPU = 9
    DEVICE_ERROR = 10
    UNSET_VARIABLE = 11
    NEGATIVE_POWER = 12
    ZERO_STEP = 13

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


# Where data decides on one of these, the call fails while it runs.
WHILE_RUNNING = frozenset(
    {Status.ASSERTION_FAILED, Status.BAD_INDEX, Status.UNSET_VARIABLE, Status.NEGATIVE_POWER, Status.ZERO_STEP}
)

_DESCRIPTIONS = {
    Status.OK: "the kernel ran",
    Status.BAD_SIZE: "a size is negative, too large, or not the value it was bound to",
    Status.OUT_OF_BOUNDS: "at these sizes an access would be out of bounds",
    Status.ASSERTION_FAILED: "an assert of the kernel does not hold",
    Status.MISALIGNED: "a buffer is not aligned as its type promises",
    Status.BAD_VIEW: "a view does not fit its buffer",
    Status.OVERLAP: "an output overlaps itself or another argument",
    Status.BAD_INDEX: "an index that depends on the data is out of bounds; outputs may be partly written",
    Status.OUT_OF_MEMORY: "a local buffer could not be allocated",
    Status.UNSUPPORTED_CPU: "this CPU lacks features that the code was compiled for",
    Status.DEVICE_ERROR: "the device refused a launch",
    Status.UNSET_VARIABLE: "a variable was read that no iteration had set; outputs may be partly written",
    Status.NEGATIVE_POWER: "an integer was raised to a negative power (use a float); outputs may be partly written",
    Status.ZERO_STEP: "the step of a range was 0; outputs may be partly written",
}
