"""Statements and functions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from lanewise import ir
from lanewise.codegen.cfamily.code import Code, Line, Precedence, call
from lanewise.codegen.cfamily.expressions import ExpressionPrinter
from lanewise.codegen.cfamily.ranges import Range
from lanewise.codegen.cfamily.scopes import Scopes
from lanewise.identifiers import Names
from lanewise.ir import build, walk


class Printer(ExpressionPrinter):
    """Prints one file: each function in turn, and then `helpers`, which go before them.

    A dialect implements the statements that its lowering produces: `define`, `effect`, `parallel`, `vector_store`.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        super().__init__(taken)
        self.visible: dict[ir.Var, None] = {}  # the variables that are declared at this point
        self._scopes = Scopes()
        self._lines: list[Line] = []
        self._depth = 0
        self._tag: int | None = None

    def begin(self, ranges: Mapping[ir.Var, Range] | None = None) -> None:
        """Starts a function, after which its parameters can be named. `ranges` is what is known of them."""
        self.names = Names(self.taken)
        self.ranges = dict(ranges or {})

    def routine(self, heading: str, given: Iterable[ir.Var], body: ir.Block, *, last: str = "") -> list[Line]:
        """The function that `begin` started. Its `heading` declares the variables `given`; `last` ends its body."""
        self.visible = dict.fromkeys(given)
        self._scopes, self._lines = Scopes.of(body, self.visible), []
        with self.braces(heading):
            for var in self._scopes.hoisted:
                self.declare(var)
            self.block(body)
            if last:
                self.line(last)
        return self._lines

    def callees(self, *bodies: ir.Block) -> list[list[Line]]:
        """Every helper function that the bodies reach, each after those it calls. Call this before `begin`."""
        return list(map(self.function, walk.callees(tuple(stmt for body in bodies for stmt in body))))

    def function(self, function: ir.Function) -> list[Line]:
        """Several results leave through pointers."""
        self.begin()
        params = [f"{self.type_name(param.type)} {self.name(param)}" for param in function.params]
        result = self.type_name(function.results[0])
        if len(function.results) > 1:
            params += [f"{self.type_name(type_)}* lw_result{at}" for at, type_ in enumerate(function.results)]
            result = "void"
        heading = f"{self.function_prefix(function)} {result} {self.name(function)}({', '.join(params) or 'void'})"
        return self.routine(heading, function.params, function.body)

    def function_prefix(self, function: ir.Function) -> str:
        return "static" if function.cold else "static inline"

    def line(self, text: str) -> None:
        self._lines.append(Line(text, self._depth, self._tag))

    @contextmanager
    def braces(self, heading: str) -> Iterator[None]:
        """A C block. A heading that starts with `else` shares a line with the brace before it."""
        if heading.startswith("else"):
            heading = f"{self._lines.pop().text} {heading}"
        self.line(f"{heading} {{".lstrip())
        self._depth += 1
        outside = len(self.visible)
        yield
        while len(self.visible) > outside:
            self.ranges.pop(self.visible.popitem()[0], None)
        self._depth -= 1
        self.line("}")

    def declare(self, var: ir.Var) -> None:
        if var not in self.visible:
            zero = self.value(build.const(0, var.type))
            self.line(f"{self.type_name(var.type)} {self.name(var)} = {zero};")
            self.visible[var] = None

    def block(self, block: ir.Block) -> None:
        for stmt in block:
            self.statement(stmt)

    def statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Assign():
                self._assign(stmt.target, self.value(stmt.value))
            case ir.Unpack():
                self.unpack(stmt)
            case ir.Store() if stmt.value.type != stmt.buffer.dtype:
                self.vector_store(stmt)
            case ir.Store():
                self.line(f"{self.element(stmt)} = {self.value(stmt.value)};")
            case ir.For():
                self.loop(stmt)
            case ir.While():
                with self.braces(f"while ({self.expression(stmt.condition)})"):
                    self.block(stmt.body)
            case ir.If():
                self._branch(stmt)
            case ir.Break() | ir.Continue():
                self.line(f"{type(stmt).__name__.lower()};")
            case ir.Return():
                self._return(stmt.values)
            case ir.Define() if not stmt.buffer.origin:  # a view folds into its accesses
                self.define(stmt)
            case ir.Check():
                self.check(stmt)
            case ir.Effect():
                self.effect(stmt)
            case ir.Parallel():
                self.parallel(stmt)
            case ir.Region():
                outer, self._tag = self._tag, stmt.tag
                self.block(stmt.body)
                self._tag = outer

    def unpack(self, stmt: ir.Unpack) -> None:
        for target in stmt.targets:
            self.declare(target)
        places = (f"&{self.name(target)}" for target in stmt.targets)
        self.line(f"{call(self.name(stmt.call.callee), *map(self.value, stmt.call.args), *places)};")

    def loop(self, loop: ir.For, pragma: str = "") -> None:
        start, stop = self.value(loop.start), self.value(loop.stop)
        type_name, var = self.type_name(loop.var.type), self.name(loop.var)
        first, last = (end.range or Range.of(loop.var.type) for end in (start, stop))
        if _needs_name(loop.stop, loop.body):
            stop_name = self.names.fresh(f"{var}_stop")
            self.line(f"const {type_name} {stop_name} = {stop};")
            stop = Code(stop_name)
        rising, stride = loop.step > 0, abs(loop.step)
        known = Range(first.low, last.high - 1) if rising else Range(last.low + 1, first.high)
        sign = "+" if rising else "-"
        if stride == 1:
            step = f"{sign * 2}{var}"
        elif self.steps_safely(loop, Range(known.low - stride * (not rising), known.high + stride * rising)):
            step = f"{var} {sign}= {stride}"
        else:  # the step past the end could overflow
            wide = self.type_name(ir.U64)
            left = f"({wide})stop - ({wide})at" if rising else f"({wide})at - ({wide})stop"
            body = f"return {left} > step ? ({type_name})(({wide})at {sign} step) : stop;"
            params = {"at": ir.I64, "stop": ir.I64, "step": ir.U64}
            helper = self.helper(f"lw_step_{'up' if rising else 'down'}", ir.I64, params, body)
            step = f"{var} = {call(helper, var, stop, self.constant(ir.Const(stride, ir.U64)))}"
        if pragma:
            self.line(pragma)
        test = f"{var} {'<' if rising else '>'} {stop.at_least(Precedence.SUM)}"
        with self.braces(f"for ({type_name} {var} = {start}; {test}; {step})"):
            self.visible[loop.var] = None
            if known.low <= known.high:
                self.ranges[loop.var] = known
            self.block(loop.body)

    def steps_safely(self, loop: ir.For, reach: Range) -> bool:
        """Whether the step past the loop's end, which stays within `reach`, cannot overflow."""
        return reach.fits(loop.var.type)

    def check(self, check: ir.Check) -> None:
        failed = self.expression(build.negation(check.condition))
        self.line(f"if ({failed}) return {check.status.value};  // {check.status.name}")

    def define(self, stmt: ir.Define) -> None:
        """Declares a local buffer."""
        raise NotImplementedError(f"{type(self).__name__} has no local buffers")

    def effect(self, stmt: ir.Effect) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no effect {stmt.name}")

    def parallel(self, stmt: ir.Parallel) -> None:
        """Each thread needs its own copy of the `visible` variables that the body sets."""
        raise NotImplementedError(f"{type(self).__name__} has no thread teams")

    def vector_store(self, stmt: ir.Store) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no vector types")

    def _assign(self, target: ir.Var, value: Code) -> None:
        if target in self.visible:
            self.line(f"{self.name(target)} = {value};")
            return
        fixed = target not in self._scopes.reassigned
        self.line(f"{'const ' * fixed}{self.type_name(target.type)} {self.name(target)} = {value};")
        self.visible[target] = None
        if fixed and value.range:
            self.ranges[target] = value.range

    def _branch(self, stmt: ir.If) -> None:
        keyword, rest = "if", (stmt,)
        while len(rest) == 1 and isinstance(branch := rest[0], ir.If):
            with self.braces(f"{keyword} ({self.expression(branch.condition)})"):
                self.block(branch.then)
            keyword, rest = "else if", branch.otherwise  # type: ignore[assignment]
        if rest:
            with self.braces("else"):
                self.block(rest)

    def _return(self, values: tuple[ir.Expr, ...]) -> None:
        if len(values) == 1:
            self.line(f"return {self.value(values[0])};")
            return
        for at, value in enumerate(values):
            self.line(f"*lw_result{at} = {self.value(value)};")
        self.line("return;")


def _needs_name(bound: ir.Expr, body: ir.Block) -> bool:
    """C tests a bound at each iteration, and the language only once. A long one also reads better named."""
    if isinstance(bound, ir.Const):
        return False
    parts = walk.subexpressions(bound)
    if len(parts) > 3 or any(isinstance(expr, ir.Load | ir.Call | ir.Intrinsic) for expr in parts):
        return True
    return not walk.variables(bound).isdisjoint(walk.assigned_in(body))
