"""The steps that only GPUs have. docs/schedule.md describes each.

All but `Collapse` leave the IR as it is: they check that a loop may run in some way, and record that for the lowering.
"""

from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.hold import Hold
from lanewise.gpu.steps.host import Host
from lanewise.gpu.steps.launch import Grid, Teams
from lanewise.gpu.steps.share import Histogram, Scan, Share
from lanewise.gpu.steps.slices import Slices
from lanewise.gpu.steps.tiles import Product, Transpose

__all__ = ["Collapse", "Grid", "Histogram", "Hold", "Host", "Product", "Scan", "Share", "Slices", "Teams", "Transpose"]
