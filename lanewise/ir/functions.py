"""What the functions on floats mean, as functions of NumPy scalars. The interpreter and constant folding share it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir.opcodes import APPROXIMATE, Opcode

Rule = Callable[..., Any]

_EXACT = (Opcode.FLOOR, Opcode.CEIL, Opcode.TRUNC, Opcode.SIGN, Opcode.COPYSIGN, Opcode.FMOD, Opcode.SQRT)
_NOT_NUMPYS: dict[Opcode, Rule] = {
    Opcode.RSQRT: lambda x: 1 / np.sqrt(x),
    Opcode.ERF: math.erf,  # the C library's, in f64
    Opcode.ERFC: math.erfc,
}

FUNCTIONS: dict[Opcode, Rule] = {
    Opcode.ROUND: np.rint,
    **{code: _NOT_NUMPYS.get(code) or getattr(np, code.name.lower()) for code in (*_EXACT, *APPROXIMATE)},
}
