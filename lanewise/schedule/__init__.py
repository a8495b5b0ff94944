"""Schedules: lists of steps, each a small value that checks that it is legal, rewrites a loop and logs what it did.

A step never chooses; that is a policy's job. docs/schedule.md describes each step.
"""

from lanewise.schedule.coalesce import Coalesce
from lanewise.schedule.cut import Cut
from lanewise.schedule.delinearize import Delinearize
from lanewise.schedule.distribute import Distribute
from lanewise.schedule.dot import Dot
from lanewise.schedule.expand import Expand
from lanewise.schedule.extract import Extract
from lanewise.schedule.forward import Forward
from lanewise.schedule.fuse import Fuse
from lanewise.schedule.guess import Guess
from lanewise.schedule.hoist import Hoist
from lanewise.schedule.jam import Jam
from lanewise.schedule.lift import Lift
from lanewise.schedule.merge import Merge
from lanewise.schedule.pad import Pad
from lanewise.schedule.parallelize import Parallelize
from lanewise.schedule.peel import Peel
from lanewise.schedule.permute import Permute
from lanewise.schedule.pin import Pin
from lanewise.schedule.prefetch import Prefetch
from lanewise.schedule.preload import Preload
from lanewise.schedule.privatize import Privatize
from lanewise.schedule.promote import Promote
from lanewise.schedule.recompute import Recompute
from lanewise.schedule.reorder import Reorder
from lanewise.schedule.rfactor import Rfactor
from lanewise.schedule.separate import Separate
from lanewise.schedule.skew import Skew
from lanewise.schedule.specialize import Length, Specialize
from lanewise.schedule.speculate import Speculate
from lanewise.schedule.split import Split
from lanewise.schedule.stage import Stage
from lanewise.schedule.step import Blocked, Step
from lanewise.schedule.tensorize import Tensorize
from lanewise.schedule.timetile import Timetile
from lanewise.schedule.unroll import Unroll
from lanewise.schedule.vectorize import Vectorize

STEPS: tuple[type[Step], ...] = (
    Split,
    Reorder,
    Fuse,
    Distribute,
    Lift,
    Expand,
    Stage,
    Rfactor,
    Dot,
    Extract,
    Separate,
    Promote,
    Hoist,
    Pad,
    Coalesce,
    Delinearize,
    Unroll,
    Jam,
    Specialize,
    Pin,
    Peel,
    Cut,
    Merge,
    Permute,
    Preload,
    Forward,
    Guess,
    Speculate,
    Privatize,
    Recompute,
    Timetile,
    Skew,
    Prefetch,
    Parallelize,
    Vectorize,
    Tensorize,
)

__all__ = [
    "STEPS",
    "Blocked",
    "Coalesce",
    "Cut",
    "Delinearize",
    "Distribute",
    "Dot",
    "Expand",
    "Extract",
    "Forward",
    "Fuse",
    "Guess",
    "Hoist",
    "Jam",
    "Length",
    "Lift",
    "Merge",
    "Pad",
    "Parallelize",
    "Peel",
    "Permute",
    "Pin",
    "Prefetch",
    "Preload",
    "Privatize",
    "Promote",
    "Recompute",
    "Reorder",
    "Rfactor",
    "Separate",
    "Skew",
    "Specialize",
    "Speculate",
    "Split",
    "Stage",
    "Step",
    "Tensorize",
    "Timetile",
    "Unroll",
    "Vectorize",
]
