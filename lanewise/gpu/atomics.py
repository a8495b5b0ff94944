"""Makes and recognises the stores of `plan.ATOMICS`."""

from dataclasses import replace

from lanewise import ir
from lanewise.gpu import plan

_NAMES = {code: name for name, code in plan.ATOMICS.items()}


def atomic(code: ir.Opcode, store: ir.Store) -> ir.Store:
    """Folds the store's value into its element."""
    return replace(store, value=ir.Intrinsic(_NAMES[code], (store.value,), store.value.type))


def atomic_code(node: ir.Stmt | ir.Expr) -> ir.Opcode | None:
    match node:
        case ir.Store(value=ir.Intrinsic(name)):
            return plan.ATOMICS.get(name)
    return None
