"""The names that C++ and Rust functions have in their source."""

import re

import pycxxfilt

# Each back reference can double a name's length, and the demangler recurses.
_LONGEST, _MOST_REFERENCES = 2000, 24
_REFERENCE = re.compile(r"[STB][0-9A-Za-z]{0,2}_")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}(?: \(\..*\))?$")
_RUST_ESCAPE = re.compile(r"\$(SP|BP|RF|LT|GT|LP|RP|C|u[0-9a-f]{2,4})\$")
_RUST_SIGNS = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
# The brackets in an operator's name open nothing.
_TOKEN = re.compile(r"\boperator(?:\(\)|<=>|<<?=?|>>?=?|->)|\[abi:\w+\]|.")


def demangled(symbol: str) -> str:
    """Any other symbol stays as it is. Rust's hash is left out, since each compiler and set of flags gives another.

    _ZN3dsp5scaleEPfl                    ->  dsp::scale(float*, long)
    _ZN3dsp5scale17h80f47b14a61ad2b5E    ->  dsp::scale
    """
    is_mangled = symbol.startswith(("_Z", "_R")) and len(symbol) <= _LONGEST
    if not is_mangled or len(_REFERENCE.findall(symbol)) > _MOST_REFERENCES:
        return symbol
    try:
        name = pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol
    if not (found := _RUST_HASH.search(name)):
        return name
    path = re.sub(r"(^|::)_\$", r"\1$", name[: found.start()]).replace("..", "::")
    return _RUST_ESCAPE.sub(lambda sign: _RUST_SIGNS.get(sign[1]) or chr(int(sign[1][1:], 16)), path)


def plain(name: str) -> str:
    """A demangled name as a call spells it: `void dsp::scale<float>(float*, long)` is `dsp::scale`."""
    if "(" not in name or name.startswith("<"):
        return name
    depth, outer = 0, ""
    for token in _TOKEN.findall(name):
        depth += token in ("<", "(")
        outer += "" if depth or token.startswith("[abi:") else token
        depth -= token in (">", ")")
    return next((word for word in reversed(outer.split()) if word not in ("const", "volatile", "&", "&&")), name)
