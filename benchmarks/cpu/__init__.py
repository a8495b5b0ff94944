"""The CPU benchmarks. See docs/performance.md."""

import warnings

from lanewise.errors import CompileWarning

# Here, so that it holds in each contestant's process too. The kernels' results are checked.
warnings.simplefilter("ignore", CompileWarning)
