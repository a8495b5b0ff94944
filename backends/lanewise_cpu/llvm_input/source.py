"""The user's text: the limits that hold before LLVM's recursive parser sees it, and the lines of things in it."""

import re
from bisect import bisect
from collections import defaultdict

from lanewise.errors import CompileError, Diagnostic
from lanewise.limits import Limits
from lanewise.llvm_text.syntax import NAME, without_comments

# The parser itself spends memory on each lane and bit of a constant. What the entry reaches has tighter limits.
_MOST_PARSED = 1 << 16

_SHAPE = re.compile(r'"[^"]*"?|<\s*+([us]?0x[\da-fA-F]+|\d+)\s*+x|(?<![-\w$.%@!])i(\d+)\b(?![-$.:])|[][(){}<>]')
_LANDMARK = re.compile(
    rf'(?<![-\w$.%@!])(?:(define|declare)\s[^@]*+(?:@({NAME}))?|({NAME}):|"[^"]*")|@({NAME})\s*([(=])'
)


class Source:
    def __init__(self, text: str, limits: Limits) -> None:
        self.limits = limits
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]
        if found := re.search("[\0\ud800-\udfff]", text):
            raise self._error_at(found.start(), "syntax", f"the character {found[0]!a} cannot stand in LLVM IR")
        self._code = without_comments(text)
        self._apply_limits()
        self._places: dict[tuple[str, str], list[int]] = defaultdict(list)
        function = ""
        for found in _LANDMARK.finditer(self._code):
            defined = found[2] or (found[5] == "=" and found[4])
            function = defined.strip('"') if defined else function
            key = "" if defined else f"@{found[4]}" if found[4] else found[3] or '"'
            self._places[function, key.replace('"', "") if key != '"' else key].append(found.start())

    def _apply_limits(self) -> None:
        depth = 0
        for found in _SHAPE.finditer(self._code):
            depth = max(depth + (found[0][0] in "([{<") - (found[0] in ")]}>"), 0)
            if depth > (most := self.limits.nesting_depth):
                message = f"brackets are nested deeper than the limit nesting_depth, which is {most}"
                raise self._error_at(found.start(), "too-deep", message)
            for number, what in ((found[1], "lanes"), (found[2], "bits")):
                if number and not (number.isdigit() and len(number) < 9 and int(number) <= _MOST_PARSED):
                    raise self._error_at(found.start(), "unsupported", f"a type has too many {what}")

    def line(self, function: str, key: str = "", occurrence: int = 0) -> int:
        """That of a function, or in it of a block (by its label) or a call (by `@callee`)."""
        places = self._places.get((function, key.replace('"', ""))) or self._places.get((function, "")) or [0]
        return bisect(self._starts, places[min(occurrence, len(places) - 1)])

    def error(self, code: str, message: str, word: str, function: str = "") -> CompileError:
        """At the first use of a word, from the start of a function or a variable on."""
        start = self._places.get((function, ""), [0])[0] if function else 0
        found = re.compile(rf"(?<![-\w$.%@!]){re.escape(word)}(?![-\w$.])").search(self._code, start)
        return self._error_at(found.start() if found else start, code, message)

    def invalid(self, said: str) -> CompileError:
        """At the instruction that LLVM's verifier quotes after its first complaint."""
        complaint, _, rest = said.partition("\n")
        quoted = rest.partition("\n")[0].partition(", !")[0].strip()
        at = max(self._code.find(quoted), 0)
        return self._error_at(at, "invalid-ir", f"{complaint} {quoted}".strip()[:400])

    def _error_at(self, at: int, code: str, message: str) -> CompileError:
        line = bisect(self._starts, at)
        return CompileError(Diagnostic(line, at - self._starts[line - 1] + 1, code, message))
