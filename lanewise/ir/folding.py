"""Works out what constants settle, once a rewrite has put them in place."""

from lanewise.ir import Block, Const, Expr, If, Op, Opcode, Select, Stmt, build, walk


def folded(expr: Expr) -> Expr:
    return walk.rewrite(expr, folded_once)


def folded_once(expr: Expr) -> Expr:
    """Of an expression whose operands are folded. Floats stay as written."""
    match expr:
        case Select(condition, then, otherwise):
            return build.select(condition, then, otherwise) if isinstance(condition, Const) else expr
        case Op(_, args) if not any(isinstance(arg, Const) for arg in args):
            return expr
        case Op(Opcode.CAST, (value,)):
            return build.cast(value, expr.type)
        case Op(Opcode.NOT, (value,)) if expr.type.is_bool:
            return build.negation(value)
        case Op(Opcode.AND | Opcode.OR as code, args) if expr.type.is_bool:
            return (build.all_of if code is Opcode.AND else build.any_of)(args)
        case Op(code, (a, b)) if a.type == b.type:
            return build.binary(code, a, b)
    return expr


def with_known_branches(block: Block) -> Block:
    """Folds a block's expressions, and puts in place of each branch that they settle the arm that it takes."""

    def taken(inner: Block) -> Block:
        result: list[Stmt] = []
        for stmt in inner:
            stmt = walk.map_blocks(stmt, taken)
            known = build.integer_value(stmt.condition) if isinstance(stmt, If) else None
            result += (stmt,) if known is None else walk.blocks(stmt)[not known]
            if walk.leaves(tuple(result[-1:])):
                break
        return tuple(result)

    return taken(walk.rewrite_block(block, folded_once))
