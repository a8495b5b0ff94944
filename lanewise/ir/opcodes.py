"""The operations of the loop IR. Operands share one type unless a comment says otherwise; the result has it too."""

from enum import Enum, auto


class Opcode(Enum):
    __hash__ = object.__hash__  # Enum's own is Python code, and tables of opcodes are on every hot path

    # The language's operations, with the language's meaning: none of them traps.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()  # floats only
    FLOORDIV = auto()
    MOD = auto()
    POW = auto()
    NEG = auto()
    ABS = auto()
    MIN = auto()
    MAX = auto()
    FMA = auto()
    AND = auto()  # bitwise, on integers or bools; both operands are evaluated
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()
    SHR = auto()
    EQ = auto()  # comparisons and ISNAN give a bool
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    ISNAN = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()
    TRUNC = auto()
    SIGN = auto()
    COPYSIGN = auto()
    FMOD = auto()  # floats only
    POPCOUNT = auto()  # unsigned integers only
    SQRT = auto()
    RSQRT = auto()
    CBRT = auto()
    HYPOT = auto()
    EXP = auto()
    EXP2 = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG2 = auto()
    LOG10 = auto()
    LOG1P = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    ATAN2 = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()
    ERF = auto()
    ERFC = auto()
    CAST = auto()  # to the node's type
    BITCAST = auto()  # to the node's type, which has the same size

    # Machine operations. Lowering and the math library produce them; kernels cannot.
    MULADD = auto()  # a * b + c, fused where the target can
    QUOT = auto()  # truncating division; the divisor is not 0 and the quotient fits
    REM = auto()  # the remainder of QUOT
    TO_INT = auto()  # a float truncated to the node's type; out of range it gives any value, but does not trap

    # Dot products: (total, u32, u32) gives the total plus the products of the two words' elements. See dots.py.
    WORD = auto()  # the u32 of four u8 or two u16, the first in its lowest bits
    DOT_U8_I8 = auto()
    DOT_U8_I8_SMALL = auto()  # the same, where the products of each half of the words add up to an i16
    DOT_I8 = auto()
    DOT_U8 = auto()
    DOT_I16 = auto()
    DOT_BF16 = auto()  # in either order; any subnormal, be it an element or a sum, may count as 0
    DISTANCE_U8 = auto()  # for vectors: absolute differences in place of products, each odd lane's in the lane before

    # Vector operations. Widening produces them.
    SPLAT = auto()  # a scalar in every lane
    EXTRACT = auto()  # (vector, i64 lane)
    INSERT = auto()  # (vector, i64 lane, scalar)
    ANY = auto()  # whether any lane of a bool vector is set


COMPARISONS = frozenset({Opcode.EQ, Opcode.NE, Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE})

# `a <order> b` holds if sign * (a - b) - slack >= 0.
ORDERINGS = {Opcode.GE: (1, 0), Opcode.GT: (1, 1), Opcode.LE: (-1, 0), Opcode.LT: (-1, 1)}

# Correct to a bound in ULP rather than bit for bit, as is POW on floats.
APPROXIMATE = frozenset(
    {
        *(Opcode.RSQRT, Opcode.CBRT, Opcode.HYPOT, Opcode.ERF, Opcode.ERFC),
        *(Opcode.EXP, Opcode.EXP2, Opcode.EXPM1, Opcode.LOG, Opcode.LOG2, Opcode.LOG10, Opcode.LOG1P),
        *(Opcode.SIN, Opcode.COS, Opcode.TAN, Opcode.ASIN, Opcode.ACOS, Opcode.ATAN, Opcode.ATAN2),
        *(Opcode.SINH, Opcode.COSH, Opcode.TANH, Opcode.ASINH, Opcode.ACOSH, Opcode.ATANH),
    }
)
