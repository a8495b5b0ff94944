"""Vector and thread code for CPUs, whatever emits it: `make_plan`, then `lower`, then `report` on the real code."""

from lanewise.cpu.lowering import lower
from lanewise.cpu.machine import Machine
from lanewise.cpu.plan import Plan
from lanewise.cpu.policy.planner import make_plan
from lanewise.cpu.report import report

__all__ = ["Machine", "Plan", "lower", "make_plan", "report"]
