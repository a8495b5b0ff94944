import os
import subprocess
import sys
from pathlib import Path

from support.service import ROOT, Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_generated_requests_get_no_5xx_and_answers_match_the_description(tmp_path):
    """`SCHEMATHESIS_EXAMPLES=500 SCHEMATHESIS_SEED=2` searches further."""
    examples, seed = os.environ.get("SCHEMATHESIS_EXAMPLES", "15"), os.environ.get("SCHEMATHESIS_SEED", "1")
    with Server(tmp_path) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", ROOT / "openapi.yaml", "--url", server.url]
        command += ["--checks", CHECKS, "--seed", seed, "--max-examples", examples, "--request-timeout", "60"]
        command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=1200)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
        assert server.metric('lanewise_compiles_total{backend="cpu",outcome="ok"}') > 0
