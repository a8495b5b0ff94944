"""The loop IR. `from lanewise import ir` gives its types and nodes; `build` and `walk` make and traverse them."""

from lanewise.ir.nodes import *  # noqa: F403
from lanewise.ir.opcodes import *  # noqa: F403
from lanewise.ir.types import *  # noqa: F403
