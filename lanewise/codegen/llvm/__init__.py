"""What the back ends that end in LLVM share: CPU targets, the emitter, code generation, linking and evidence.

Import the modules that are needed: `targets` works without LLVM.
"""
