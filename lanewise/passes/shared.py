"""The passes that every target starts with."""

from lanewise.ir import Kernel
from lanewise.options import Options
from lanewise.passes import dead_code, dry_run, normalize, promote, safety, sink, spelling, temporaries, totals
from lanewise.passes.manager import Pass, recorded, run_passes
from lanewise.program import Program

SHARED = (
    Pass("normalize", normalize.run),
    Pass("bounds", safety.check_bounds),
    Pass("eager-flags", normalize.with_eager_flags),
    Pass("dry-run", dry_run.run),
    Pass("dead-code", dead_code.run),
    Pass("sink", sink.run),
    Pass("in-place", safety.find_in_place),
    Pass("fuse", temporaries.run),
    Pass("promote", promote.run),
    Pass("plain-sums", spelling.run),
    Pass("hold-totals", totals.run),
    Pass("overlaps", safety.check_overlaps),
)


def analyse(source: Kernel, options: Options, *, keep_history: bool = False) -> Program:
    program = Program(source, source, options)
    return run_passes(SHARED, recorded("front-end", program) if keep_history else program)
