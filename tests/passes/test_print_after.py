"""`lanewise compile --print-after`."""

import json
import re

import pytest
from support.service import free_port, kernel, run_cli

from lanewise.passes.shared import SHARED

NAMES = [each.name for each in SHARED]


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "scale.lw").write_text(kernel())
    return lambda *words: run_cli("compile", "scale.lw", *words, cwd=tmp_path)


def test_one_pass_is_printed_beside_clean_json_though_the_result_is_cached(compiled):
    assert compiled().returncode == 0
    run = compiled("--print-after", "promote", "--json")
    assert not json.loads(run.stdout)["cached"]
    assert run.stderr.startswith("# after promote\ndef scale(")
    assert run.stderr.count("# after") == 1


def test_all_prints_each_pass_in_order(compiled):
    printed = re.findall(r"^# after (\S+)$", compiled("--print-after", "all").stderr, re.MULTILINE)
    assert printed[: len(NAMES)] == NAMES


def test_an_unknown_name_lists_the_passes(compiled):
    run = compiled("--print-after", "polish")
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.startswith(f"error: unknown pass 'polish'; this target's passes: {', '.join(NAMES)}")


def test_a_server_is_refused(compiled):
    run = compiled("--print-after", "all", "--server", f"http://127.0.0.1:{free_port()}")
    assert (run.returncode, "cannot go with --server" in run.stderr) == (2, True)
