"""Runs LLVM: IR to assembly, and that assembly to an object file.

The object is assembled from the listing, so the instructions that decisions quote are the ones that ship.
"""

import re
from functools import cache

from llvmlite import binding

from lanewise.llvm.binutils import run_tool
from lanewise.llvm.targets import Target

# The one place where the kernel's name stands in an expression. Intel syntax would take `k1` or `mod` for its own.
_EXPORTED_SIZE = re.compile(r"^(\t\.size\t\w+, )\.Lfunc_end\d+-\w+$", re.MULTILINE)
# What a module with debug lines gets on Windows: the compiler's version, among labels that the listing drops.
_CODEVIEW = re.compile(r"\t\.section\t\.debug\$S.*\n(?:(?:\t\.(?:p2align|long|short|byte|asciz)\t|\.Ltmp).*\n)*")


def llvm_version() -> str:
    return ".".join(map(str, binding.llvm_version_info))


@cache
def target_machine(triple: str, cpu: str) -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    # Tail merging and scheduling after register allocation gain nothing here, and are quadratic in long loops.
    for option in ("-x86-asm-syntax=intel", "-enable-tail-merge=false", "-disable-post-ra"):
        binding.set_option("", option)
    return binding.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=2, reloc="pic", codemodel="small")


def to_assembly(text: str, target: Target) -> str:
    """The code is already vectorized and scheduled: LLVM only inlines, cleans up and selects instructions."""
    machine = target_machine(target.triple, target.cpu)
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.data_layout = str(machine.target_data)
        module.verify()
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_loop_rotate_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2)))
        return assembly_of(module, target)


def assembly_of(module: binding.ModuleRef, target: Target) -> str:
    assembly = _CODEVIEW.sub("", target_machine(target.triple, target.cpu).emit_assembly(module))
    return (
        _EXPORTED_SIZE.sub(r"\t.att_syntax\n\g<0>\n\t.intel_syntax noprefix", assembly) if target.is_x86 else assembly
    )


def assemble(assembly: str, target: Target) -> bytes:
    is_foreign = target.is_windows or target.is_x86 != binding.get_process_triple().startswith("x86_64")
    if is_foreign:  # llvmlite assembles only for the host
        return run_tool("-cc1as", ("-triple", target.triple, "-filetype", "obj"), {"kernel.s": assembly.encode()})
    machine = target_machine(target.triple, target.cpu)
    escaped = re.sub(r'["\\\\\n]', lambda found: f"\\{ord(found[0]):02X}", assembly)
    with binding.create_context() as context, binding.parse_assembly(f'module asm "{escaped}"', context) as module:
        module.triple = target.triple
        return bytes(machine.emit_object(module))
