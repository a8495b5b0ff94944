"""The process in which LLVM works on a user's IR. It is run as a script, and answers lines of JSON with lines of JSON.

Remarks are a process-wide option and go to stderr, and LLVM ends its process on IR that it cannot compile.
"""

import json
import resource
import sys
from typing import Any

from llvmlite import binding

_MOST_BYTES, _MOST_SECONDS = 2 << 30, 60  # for callers in Python; the service has its own limits


def _parsed(text: str) -> binding.ModuleRef:
    module = binding.parse_assembly(text)
    module.verify()
    return module


def _machine(triple: str, cpu: str) -> binding.TargetMachine:
    return binding.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=2, reloc="pic", codemodel="small")


def canonical(text: str) -> str:
    return str(_parsed(text))


def optimize(text: str, triple: str, cpu: str) -> str:
    for kind in ("", "-missed", "-analysis"):
        binding.set_option("", f"-pass-remarks{kind}=loop-vectorize")
    machine, tuning = _machine(triple, cpu), binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.loop_interleaving = True
    tuning.slp_vectorization = False  # so that a vector instruction in a loop is the loop vectorizer's
    module = _parsed(f'target datalayout = "{machine.target_data}"\n{text}')
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return str(module)


def finish(text: str, support: str, triple: str, cpu: str) -> dict[str, str]:
    """Links in Lanewise's own functions, and generates code."""
    machine, module, own = _machine(triple, cpu), _parsed(text), _parsed(support)
    own.data_layout = module.data_layout
    module.link_in(own)
    for function in module.functions:
        if function.name.startswith("lw.") and not function.is_declaration:
            function.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2)))
    final = str(module)
    # The object does not come from the listing, so no text of the user's ever reaches an assembler.
    object_file = machine.emit_object(_parsed(final))
    return {"llvm": final, "asm": machine.emit_assembly(_parsed(final)), "object": object_file.hex()}


def main() -> None:
    for limit, most in (
        (resource.RLIMIT_DATA, _MOST_BYTES),
        (resource.RLIMIT_CPU, _MOST_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        if not 0 <= resource.getrlimit(limit)[0] <= most:
            resource.setrlimit(limit, (most, most))
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    binding.set_option("", "-x86-asm-syntax=intel")
    steps: dict[str, Any] = {step.__name__: step for step in (canonical, optimize, finish)}
    for line in sys.stdin:
        name, *args = json.loads(line)
        try:
            answer = {"result": steps[name](*args)}
        except (RuntimeError, UnicodeError) as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
