"""One decision for each loop and each struct-returning call, checked against the optimized IR and the assembly."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from lanewise.analysis.facts import Blocker
from lanewise.codegen.llvm.cycles import Estimator
from lanewise.codegen.llvm.listing import Listing
from lanewise.decisions import Decision
from lanewise.llvm_text.debug import DebugInfo
from lanewise_cpu.llvm_input import extremes
from lanewise_cpu.llvm_input.loops import Loop
from lanewise_cpu.llvm_input.module import Instruction, Module, split_list
from lanewise_cpu.llvm_input.remainders import is_remainder
from lanewise_cpu.llvm_input.remarks import Verdict
from lanewise_cpu.llvm_input.rewriting import Rewriter, StructCall
from lanewise_cpu.llvm_input.source import Source
from lanewise_cpu.llvm_input.survivors import survivors

_VECTOR_WORK = re.compile(r"<(\d+) x ")
_EXTREME_FIX = "If it is a maximum or minimum, write it with `fmax` or `fmin`, or make the IR with -ffast-math"


class Reporter:
    def __init__(
        self, source: Source, plan: Rewriter, verdicts: dict[int, Verdict], optimized: Module, listing: Listing
    ) -> None:
        self.source, self.plan, self.verdicts, self.listing = source, plan, verdicts, listing
        self.left, self.estimator = survivors(optimized), Estimator(listing, plan.target.is_x86)
        self.loops = {loop: self._estimated(self._loop(loop), loop) for loop in plan.loops}
        self.calls_left: dict[int, list[Instruction]] = {}  # the calls that are left of each struct-returning call
        for call in (
            each for function in optimized.functions.values() for each in function.instructions if each.callee
        ):
            if found := re.search(r"column: (\d+)", optimized.metadata.get(call.metadata.get("dbg", ""), "")):
                self.calls_left.setdefault(int(found[1]), []).append(call)

    def decisions(self) -> tuple[Decision, ...]:
        return tuple(sorted([*self.loops.values(), *self._calls()], key=lambda decision: decision.line))

    def _loop(self, loop: Loop) -> Decision:
        name, verdict = loop.function.name, self.verdicts.get(loop.tag)
        id_, line = f"{name}/{loop.path}:vectorize", self.source.line(name, loop.header)
        details: dict[str, object] = {"block": loop.header.strip('"'), **self._origin(loop)}
        details |= {"remainder": True} if is_remainder(loop, self._hints(loop)) else {}
        written = [] if loop.inner else [_VECTOR_WORK.search(each.text) for each in _stores_and_phis(loop)]
        if verdict and verdict.width > 1:
            code, reason = "llvm-vectorizer", f"LLVM's loop vectorizer runs {verdict.width} iterations at a time"
            details |= {"width": verdict.width, "interleave": verdict.interleave}
        elif width := max((int(found[1]) for found in written if found), default=0):
            code, reason = "already-vectorized", f"The input already works on vectors of {width} lanes"
            details["width"] = width
        else:
            blocker = self._blocker(loop, verdict)
            details |= {"remarks": list(verdict.remarks)} if verdict else {}
            return Decision(
                id_, "vectorize", "missed", loop.subject, line, blocker.code, blocker.reason, blocker.fix, details
            )
        decision = Decision(id_, "vectorize", "applied", loop.subject, line, code, reason, details=details)
        return decision.confirmed_by(self._evidence(loop), "vector instruction")

    def _estimated(self, decision: Decision, loop: Loop) -> Decision:
        """Only innermost loops have estimates. A remainder's few iterations count for nothing."""
        left, is_applied = self.left.get(loop.tag), decision.outcome == "applied"
        if not left or left.is_outer or decision.details.get("remainder"):
            return decision
        advance = decision.details["width"] if is_applied and left.advance == 1 else left.advance
        if not (cost := self.estimator.pass_cost(loop.tag, advance if is_applied else 1)):
            return decision
        estimate = cost.details(advance) | {"elements": left.elements}
        if not is_applied:
            del estimate["lane_by_lane"]
        return replace(decision, details=decision.details | estimate)

    def _evidence(self, loop: Loop) -> tuple[str, ...]:
        """A short inner loop that was unrolled has become part of this one."""
        unrolled = (each for each in loop.inner if each.tag not in self.verdicts)
        return self.listing.vector(loop.tag) or next(filter(None, map(self._evidence, unrolled)), ())

    def _hints(self, loop: Loop) -> str:
        metadata = self.plan.module.metadata
        listed = metadata.get(loop.jump.metadata.get("llvm.loop", ""), "")
        return " ".join(metadata.get(each, "") for each in re.findall(r"!\d+", listed))

    def _origin(self, loop: Loop) -> dict[str, object]:
        """The loop's place in the file that the IR was made from, if the IR has debug information."""
        place = DebugInfo(self.plan.module.metadata).loop_place(loop.jump.metadata)
        return {"source_file": place.file, "source_line": place.line} if place else {}

    def _blocker(self, loop: Loop, verdict: Verdict | None) -> Blocker:
        hints, again = self._hints(loop), "Make the IR without vectorizing or unrolling, as docs/llvm-input.md shows"
        if is_remainder(loop, hints):
            return Blocker("scalar-remainder", "It is what is left of a loop that was vectorized or unrolled", again)
        if "llvm.loop.isvectorized" in hints:
            return Blocker("not-profitable", "The compiler that made the IR interleaved the loop, in no vectors", again)
        if re.search(r'vectorize\.(width", i32 1|enable", i1 false)\}', hints):
            return Blocker("disabled", "The loop's `llvm.loop.vectorize` hints turn vectorization off", "Remove them")
        if verdict:
            return self._explained(loop, verdict.blocker)
        if loop.tag not in self.left:
            return Blocker("optimized-away", "LLVM unrolled the loop, removed it, or made a call of it")
        if self.left[loop.tag].is_outer:
            return Blocker("outer-loop", "The loop holds another, and LLVM vectorizes innermost loops")
        return Blocker("not-vectorizable", "LLVM left the loop scalar, and gave no reason")

    def _explained(self, loop: Loop, blocker: Blocker) -> Blocker:
        if blocker.code == "carried-variable" and extremes.find(loop):
            reason = "In another order, a floating-point maximum or minimum could give the other zero"
            return Blocker("float-order", reason, 'Set the option math to "fast"')
        fix = _EXTREME_FIX if blocker.code == "carried-variable" and self._compares_floats(loop) else blocker.fix
        return Blocker(blocker.code, f"LLVM left the loop scalar: {blocker.reason}", fix)

    def _compares_floats(self, loop: Loop) -> bool:
        """Itself or in a function that it calls, as `std::max` is before it is inlined."""
        functions = self.plan.module.functions
        called = (functions[name] for name in {each.callee for each in loop.instructions} if name in functions)
        bodies = (loop.instructions, *(function.instructions for function in called))
        return any(each.opcode == "fcmp" for body in bodies for each in body)

    def _calls(self) -> Iterator[Decision]:
        seen: Counter[str] = Counter()
        for call in self.plan.calls:
            callee, owner = call.instruction.callee, call.function.name
            seen[path := f"{owner}/{callee}"] += 1
            id_ = f"{path}{f'#{seen[path]}' if seen[path] > 1 else ''}:struct-return"
            line, left = self.source.line(owner, f"@{callee}", call.occurrence), self.calls_left.get(call.column, [])
            if call.loop and (type_ := _widened_type(call, left)):
                reason = f"`{callee}` is called once for all lanes and returns a struct of vectors"
                code = "equal-members" if len(set(split_list(type_, 0)[0])) == 1 else "mixed-members"
                decision = Decision(
                    id_, "struct-return", "applied", callee, line, code, reason, details={"type": type_}
                )
                yield decision.confirmed_by(self._evidence(call.loop), "vector instruction")
                continue
            blocker = self._obstacle(call)
            reason = blocker.reason + ("" if left else "; LLVM inlined or removed the call instead")
            details = {"type": call.type, "inlined": not left}
            yield Decision(id_, "struct-return", "missed", callee, line, blocker.code, reason, blocker.fix, details)

    def _obstacle(self, call: StructCall) -> Blocker:
        name, result = f"`{call.instruction.callee}`", call.instruction.result
        returns, literal = f"{name} returns `{call.type}`", "Return a literal struct such as { float, float }"
        if call.type.startswith("%"):
            return Blocker("named-struct", f"{returns}, a named struct", literal)
        if call.type.startswith("<"):
            return Blocker("packed-struct", f"{returns}, a packed struct", literal)
        members = split_list(call.type, 0)[0]
        if not members or any(member[0] in "[{<%" for member in members):
            return Blocker("nested-members", f"{returns}, whose members are not all scalars", literal)
        if len(set(members)) > 1:
            return Blocker("mixed-members", f"{returns}, whose members are of mixed types", "Give them one type")
        for user in call.function.instructions if result else ():
            if user.opcode != "extractvalue" and result in user.text and result in user.locals:
                reason = f"The result of {name} has a use other than extractvalue: `{user.opcode}`"
                return Blocker("non-extractvalue-use", reason, "Take the members out with extractvalue, and use those")
        if not call.has_variant:
            fix = 'Give it a "vector-function-abi-variant" attribute that names a vector function'
            return Blocker("no-vector-variant", f"{name} has no vector variant", fix)
        if call.loop and (width := self.loops[call.loop].details.get("width")):
            return Blocker("no-vector-variant", f"{name} has no vector variant for the loop's {width} lanes")
        return Blocker("scalar-call", f"No vectorized loop calls {name}")


def _stores_and_phis(loop: Loop) -> list[Instruction]:
    return [each for each in loop.instructions if each.opcode in ("store", "phi") or ".masked." in each.callee]


def _widened_type(call: StructCall, left: list[Instruction]) -> str | None:
    """A vector math intrinsic does not count: code generation splits it into a call a lane again."""
    whole = (each for each in left if not each.callee.startswith("llvm.") or ".with.overflow." in each.callee)
    types = [found[1] for each in whole if (found := re.search(r"\{ (<\d+ x .*) \}$", each.returned))]
    return "{" + max(types, key=lambda text: int(text[1:].split()[0])) + "}" if types else None
