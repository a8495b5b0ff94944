"""Finding one's way around a nest of loops."""

from lanewise.ir import Block, For, walk


def outermost(block: Block) -> list[For]:
    """The `for` loops of a block that are inside no other."""
    found: list[For] = []
    for stmt in block:
        found += [stmt] if isinstance(stmt, For) else [loop for inner in walk.blocks(stmt) for loop in outermost(inner)]
    return found


def every_loop(block: Block) -> list[For]:
    return [stmt for stmt in walk.statements(block) if isinstance(stmt, For)]


def path(outer: For, target: For) -> list[For]:
    """The loops from `outer` down to, but without, `target`."""
    if outer is target:
        return []
    inner = next(loop for loop in outermost(outer.body) if any(each is target for each in every_loop((loop,))))
    return [outer, *path(inner, target)]
