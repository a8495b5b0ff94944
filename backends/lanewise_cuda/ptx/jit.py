"""Compiles LLVM IR for this CPU, into this process."""

from functools import cache

from llvmlite import binding


@cache
def _target() -> binding.Target:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple())


class Compiled:
    """`address` is that of the function `name`, for as long as this object lives."""

    def __init__(self, text: str, name: str, optimizes: bool) -> None:
        cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        machine = _target().create_target_machine(cpu, features, opt=int(optimizes), jit=True)
        with binding.create_context() as context, binding.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            if optimizes:
                passes = binding.create_new_module_pass_manager()
                passes.add_always_inliner_pass()
                passes.add_sroa_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
            code = machine.emit_object(module)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(name)
