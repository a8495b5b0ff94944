"""Runs the linker and the assembler that the `ziglang` wheel holds."""

import subprocess
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory


def run_tool(tool: str, flags: Sequence[str], inputs: Mapping[str, bytes]) -> bytes:
    """What the tool makes of the files `inputs`."""
    with TemporaryDirectory() as folder:
        for name, content in inputs.items():
            Path(folder, name).write_bytes(content)
        command = [str(files("ziglang") / "zig"), tool, *flags, *inputs, "-o", "output"]
        finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, env={})
        if finished.returncode:
            raise RuntimeError(f"{tool} failed: {finished.stderr}")
        return Path(folder, "output").read_bytes()
