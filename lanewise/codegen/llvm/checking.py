"""A compile's decisions: the log of its passes, checked against its listing and weighed by it."""

from lanewise.codegen.llvm.cycles import Estimator
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import Target
from lanewise.cpu.estimates import Profiled, estimates
from lanewise.cpu.report import report
from lanewise.decisions import Decision
from lanewise.program import Program


def checked(
    program: Program, lowered: Profiled, listing: Listing, target: Target, variant: int = 0
) -> tuple[Decision, ...]:
    """`listing` was made from the kernel of `lowered`, as the variant of that number."""
    own = listing.variant(variant, lowered.regions)
    costs = Estimator(own, target.is_x86).costs(lowered.parts)
    return report(program, lowered.program, own, estimates(program, lowered, costs))
