"""Vector and thread code for CPUs, whatever emits it: `make_plan`, then `lower`, then `report` on the real code."""

from lanewise.vector.lowering import lower
from lanewise.vector.machine import Machine
from lanewise.vector.plan import Plan
from lanewise.vector.planner import make_plan
from lanewise.vector.report import report

__all__ = ["Machine", "Plan", "lower", "make_plan", "report"]
