"""Runs LLVM: IR to assembly, and that assembly to an object file.

The object is assembled from the listing, so the instructions that decisions quote are the ones that ship.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.metadata import version
from importlib.resources import files
from threading import Lock

from llvmlite import binding

from lanewise.codegen.llvm import avx2, cross
from lanewise.codegen.llvm.module import Module
from lanewise.codegen.llvm.support import Support, support_attributes
from lanewise.codegen.llvm.targets import Target

# The one place where the kernel's name stands in an expression. Intel syntax would take `k1` or `mod` for its own.
_EXPORTED_SIZE = re.compile(r"\t\.size\t\w+, \.Lfunc_end\d+-\w+(?=\n)")
# What a module with debug lines gets on Windows: the compiler's version, among labels that the listing drops.
_CODEVIEW = re.compile(r"\t\.section\t\.debug\$S.*\n(?:(?:\t\.(?:p2align|long|short|byte|asciz)\t|\.Ltmp).*\n)*")
# The flags of a Windows object, which LLVM defines anew in any module, before its assembly.
_FEATURES = "@feat.00 = 0\n"
# The first file turns off work of the code generator that gains nothing here, some of it quadratic in the length of a
# loop. The second has LLVM's own values for the same options. A file sets them all in the time that one takes.
_QUICK, _DEFAULT = (f"@{files('lanewise.codegen.llvm') / name}.options" for name in ("quick", "default"))
_OPTIONS_LOCK = Lock()


def toolchain() -> dict[str, str]:
    llvm = ".".join(map(str, binding.llvm_version_info))
    return {"llvm": llvm, "llvmlite": version("llvmlite"), **cross.toolchain()}


@cache
def target_machine(triple: str, cpu: str, level: int = 2) -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    # Neither changes any instruction.
    for option in ("-x86-asm-syntax=intel", "-experimental-debug-variable-locations=false"):
        binding.set_option("", option)
    return binding.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=level, reloc="pic", codemodel="small")


@contextmanager
def _our_options() -> Iterator[None]:
    """LLVM's options belong to the process, where Numba, for one, may be using them too."""
    with _OPTIONS_LOCK:
        binding.set_option("", _QUICK)
        try:
            yield
        finally:
            binding.set_option("", _DEFAULT)


def module_assembly(module: Module) -> str:
    target = module.target
    if target.is_windows:  # there, the constants of two listings can have one name
        return _generated(module.text(), target)
    support = (_support_assembly(piece, target) for piece in module.support if not piece.is_inlined)
    pieces = (text.replace(".L", f".Lsupport{at}_") for at, text in enumerate(support))
    return "".join([_generated(module.text(whole=False), target), *pieces])


@lru_cache(maxsize=256)
def _support_assembly(piece: Support, target: Target) -> str:
    parts = [f'target triple = "{target.triple}"', piece.definitions, *piece.imports, support_attributes(target)]
    return _generated("\n".join(parts), target)


def to_assembly(text: str, target: Target) -> str:
    """For IR from another emitter than ours, which leaves its loops and addresses for LLVM to shape."""
    with _our_options():
        # Strength reduction runs in the code generator: as a pass of its own, it can abort.
        for shaping in ("lsr", "cgp"):
            binding.set_option("", f"-disable-{shaping}=false")
        with _cleaned(text, target, shapes_loops=True) as module:
            if not avx2.is_needed(target.machine):
                return assembly_of(module, target)
            text = avx2.without_generic_loads(str(module))  # only now, or instcombine would bring them back
        with _cleaned(text, target) as module:
            return assembly_of(module, target)


def _generated(text: str, target: Target) -> str:
    with _our_options(), _cleaned(text, target) as module:
        return assembly_of(module, target)


@contextmanager
def _cleaned(text: str, target: Target, shapes_loops: bool = False) -> Iterator[binding.ModuleRef]:
    """The code is already vectorized and scheduled: LLVM only inlines and cleans up."""
    machine = target_machine(target.triple, target.cpu)
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.data_layout = str(machine.target_data)
        module.verify()
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
        if shapes_loops:
            passes.add_instruction_combine_pass()
            passes.add_loop_rotate_pass()
            passes.add_simplify_cfg_pass()
        passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2)))
        yield module


def assembly_of(module: binding.ModuleRef, target: Target) -> str:
    assembly = _CODEVIEW.sub("", target_machine(target.triple, target.cpu).emit_assembly(module))
    if target.is_x86:
        return _EXPORTED_SIZE.sub(r"\t.att_syntax\n\g<0>\n\t.intel_syntax noprefix", assembly)
    # Arm's assemblers take only the instructions that they are told of; GNU's has this one from Armv8.2 on.
    return "".join(f"\t.arch armv8.2-a+{each.name}\n" for each in target.extensions) + assembly


def assemble(assembly: str, target: Target) -> bytes:
    if cross.is_foreign(target):
        return cross.assemble(assembly, target)
    machine = target_machine(target.triple, target.cpu, level=0)  # with no code to generate, few passes to set up
    escaped = assembly.replace(_FEATURES, "").replace("\\", "\\5C").replace('"', "\\22")
    with binding.create_context() as context, binding.parse_assembly(f'module asm "{escaped}"', context) as module:
        module.triple = target.triple
        return bytes(machine.emit_object(module))
