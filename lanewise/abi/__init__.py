"""The C ABI that every back end shares: the signature, names that are safe in C, and the header."""

from lanewise.abi.c_header import C_TYPES, c_parameters, header, header_for, status_macros
from lanewise.abi.parameters import Parameter, signature
from lanewise.identifiers import Names, identifier, safe_symbol

__all__ = [
    "C_TYPES",
    "Names",
    "Parameter",
    "c_parameters",
    "header",
    "header_for",
    "identifier",
    "safe_symbol",
    "signature",
    "status_macros",
]
