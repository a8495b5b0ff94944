"""What the GPU back ends share. See docs/gpu.md.

    pipeline.map_program   a Program and a `device.Device` -> a `plan.Plan`: kernels, and the steps that launch them
    printer.KernelPrinter  prints the kernels; a dialect adds its keywords and intrinsics
    description.describe   the plan as the `launch` artifact
    launcher.Launcher      evaluates that artifact for one call; it needs nothing of the compiler
    launch_code.translate  the artifact as Python, which is what the launcher runs
    emulation.Emulator     runs a back end's code on the CPU

Nothing is imported here, so that a machine that only launches needs none of the compiler's dependencies.
"""
