"""A compile's decisions: the log of its passes, checked against its listing and weighed by it."""

from lanewise.codegen.llvm.cycles import Estimator
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import Target
from lanewise.cpu.estimates import Profiled
from lanewise.cpu.report import report
from lanewise.decisions import Decision


def checked(profiled: Profiled, listing: Listing, target: Target, variant: int = 0) -> tuple[Decision, ...]:
    """`listing` was made from the tagged kernel, as the variant of that number."""
    own = listing.variant(variant, profiled.tagged.regions)
    costs = Estimator(own, target.is_x86).costs(profiled.tagged.parts)
    return report(profiled.program, profiled.lowered, own, profiled.estimates(costs))
