"""A back end that runs the test's Python, as a subverted compiler or its toolchain would, and says what came of it."""

import json
import subprocess
import sys
from pathlib import Path

from lanewise.plugin import Artifact, Backend, Output

IMPORTS = "import ctypes, fcntl, os, resource, shutil, socket, subprocess, sys, tempfile; from pathlib import Path"


def attempt(code):
    scope = {}
    exec(IMPORTS, scope)
    try:
        return {"value": str(eval(code, scope))}
    except OSError as error:
        return {"refused": error.errno}


class Prying(Backend):
    artifact_kinds = default_artifacts = ("outcomes",)
    options = ("attempts",)
    environment = ("PRYING_TOOL",)

    def targets(self):
        return ("prying",)

    def compile(self, job):
        attempts = job.options.extra["attempts"]
        toolchain = subprocess.check_output([sys.executable, Path(__file__), attempts])
        outcomes = {"worker": list(map(attempt, json.loads(attempts))), "toolchain": json.loads(toolchain)}
        return Output((Artifact("outcomes", "outcomes.json", json.dumps(outcomes).encode()),))


if __name__ == "__main__":
    print(json.dumps(list(map(attempt, json.loads(sys.argv[1])))))
