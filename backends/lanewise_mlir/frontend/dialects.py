"""The dialects that are read, and for those of other tools, the command that lowers them."""

_READ = ("affine", "arith", "bufferization", "cf", "func", "linalg", "math", "memref", "scf", "tensor")
# The few operations of other dialects that `rewrites.py` takes out.
REWRITTEN = (
    "llvm.mlir.undef",
    "ub.poison",
    "polygeist.subindex",
    "ml_program.global_load",
    "ml_program.global_load_const",
)

_IREE = "iree-compile --compile-to=input --iree-torch-emit-async-entry-points=false"
_LOWERINGS = {
    ("stablehlo", "chlo", "vhlo", "torch", "torch_c"): _IREE,
    ("tosa",): "mlir-opt --pass-pipeline='builtin.module(func.func("
    "tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor,tosa-to-scf,canonicalize))'",
    ("iree_linalg_ext.attention",): "iree-opt --pass-pipeline='builtin.module(util.func("
    "iree-linalg-ext-convert-attention-to-online-attention,iree-linalg-ext-decompose-attention,canonicalize))'",
    ("tm_tensor",): "torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops --canonicalize",
}
_IREES_OWN = ("hal", "flow", "stream", "iree_tensor_ext")


def is_known(name: str) -> bool:
    """Whether MLIR's parser may see an operation. The parsed module is then checked operation by operation."""
    return name.partition(".")[0] in _READ or name in REWRITTEN


def refusal(name: str) -> str:
    dialect, message = name.partition(".")[0], f"`{name:.80}` is not supported"
    if dialect in _IREES_OWN:
        return f"{message}; have IREE stop before it adds its runtime: {_IREE} in.mlir -o out.mlir"
    command = next((command for keys, command in _LOWERINGS.items() if dialect in keys or name in keys), None)
    return f"{message}; lower it first: {command} in.mlir -o out.mlir" if command else message
