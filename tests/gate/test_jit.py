"""The gate on Python modules, whose jit functions give their own examples."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from lanewise_service.client import Client
from support.gate import V3, places, saxpy, write

import lanewise

HELPER = """import numpy as np

def accumulate(y, x):
    for i in range(1, len(x)):
        y[i] += x[i] * x[i - 1]
"""
MODULE = """import numpy as np
from lanewise import jit as compiled
from .helpers import accumulate

print("imported")

@compiled(examples=lambda: [(np.ones(9, "f4"),), {"x": np.ones(9)}])
def energy(x):
    total = 0.0
    y = np.sqrt(x) + 1
    accumulate(y, x)
    for value in y:
        total += value
    return total
"""
HEAD = "import lanewise, numpy as np\n"


def package():
    write("ops/__init__.py", "")
    write("ops/helpers.py", HELPER)
    write("ops/energy.py", MODULE)
    write("ops/script.py", "import sys\nsys.exit('it has no examples, so it is not imported')\n")


def test_harmless_edits_leave_the_ids_and_a_regression_is_at_the_helpers_line(gate):
    def recorded():
        files = json.loads(Path("lanewise-baseline.json").read_text())["files"]
        return {name: targets[V3]["decisions"] for name, targets in files["ops/energy.py"].items()}

    package()
    gate.record("ops", "-t", V3, "-t", "cuda:sm_90")
    before = recorded()
    widths = {
        name: next(d["width"] for d in found if d["id"] == "energy/i:vectorize") for name, found in before.items()
    }
    assert widths == {"energy": 8, "energy#2": 4} and "ops" not in sys.modules

    write("ops/energy.py", "# moved\n\n" + MODULE.replace("    total = 0.0", "    i = x[0] * 2\n    total = i * 0"))
    assert gate.findings("ops", "-t", V3, "--update", verdict=None) == [] and recorded() == before

    write("ops/helpers.py", HELPER.replace("* x[i - 1]", "* y[i - 1] ** 2"))
    reports = ("--report", "sarif=s.json", "--report", "github=notes.txt")
    found = [each for each in gate.findings("ops", "-t", V3, *reports) if each["decision"] == "energy/i:vectorize"]
    assert [(each["kernel"], each["file"], each["line"]) for each in found] == [
        (name, "ops/helpers.py", 4) for name in before
    ]
    assert found[0]["reason"] == "y[i - 1] on line 5 reads what the previous iteration wrote"
    assert found[0]["source"] == "    for i in range(1, len(x)):"
    result = json.loads(Path("s.json").read_text())["runs"][0]["results"][0]
    spots = [each["physicalLocation"] for each in (*result["locations"], *result["relatedLocations"])]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in spots] == [
        ("ops/helpers.py", 4),
        ("ops/helpers.py", 5),
    ]
    assert Path("notes.txt").read_text().startswith("::error file=ops/helpers.py,line=4,")

    write("ops/energy.py", MODULE.replace("examples=", "options="))
    assert [each["code"] for each in gate.findings("ops", "-t", V3)] == ["vanished"] * 2


def test_a_server_gets_kernel_text_and_the_decorators_options(gate):
    method = "    @staticmethod\n    @lanewise.jit(options={'math': 'strict'}, examples=[(np.ones(9),)])\n"
    write("sums.py", f"{HEAD}class Sums:\n{method}    def total(x):\n        return x.sum()  # private\n")
    with mock.patch.object(Client, "compile", side_effect=lanewise.compile) as sent:
        gate.record("sums.py", "-t", V3, "--server", "http://127.0.0.1:1", "--math", "fast")
    (request,) = (call.kwargs for call in sent.call_args_list)
    assert request["options"] == {"math": "strict", "look_ahead": False, "sizes": {}}
    assert "f64[" in request["source"] and "private" not in str(request)
    assert '"Sums.total"' in Path("lanewise-baseline.json").read_text()


def test_faults_are_at_their_lines(gate):
    example = "@lanewise.jit(examples=[(np.ones(3),)])\n"
    write("k/refuses.py", "import os\ndef where(x):\n    return os.getcwd()\n")
    write(
        "k/select.py",
        f"{HEAD}from refuses import where\n{example}def a(x):\n    return where(x)\n"
        f"{example}def b(x):\n    return x[7]\n{example}def c(x, y):\n    return x\n",
    )
    write("k/broken.py", f"{HEAD}import not_installed_anywhere\n{example}def a(x):\n    return x\n")
    found = gate.findings("k", "-t", V3, "--update")
    assert [(each["file"], each["line"], each["kernel"], each["after"]) for each in found] == [
        ("k/broken.py", 2, "(file)", "error [import-failed]"),
        ("k/refuses.py", 3, "a", "error [unknown-function]"),
        ("k/select.py", 7, "b", "error [bad-example]"),
        ("k/select.py", 10, "c", "error [bad-example]"),
    ]
    assert found[2]["reason"].startswith("IndexError") and not Path("lanewise-baseline.json").exists()


def test_a_py_file_in_the_kernel_language_is_still_only_parsed(gate):
    head = '"""Kernels to\nimport as text."""\n'
    assert ("missed", 4) in places(gate.edit(head + saxpy(), head + saxpy(value="x[i] * y[i - 1]"), name="k.py"))


def test_a_module_without_examples_is_nothing_to_check(gate):
    write("plain.py", f"{HEAD}@lanewise.jit\ndef examples(x):\n    return x\n")
    run = gate("plain.py", "-t", V3, "--update")
    assert run.status == 2 and "examples=" in run.err


def test_examples_are_a_list_of_calls():
    with pytest.raises(lanewise.RequestError, match=r"as in \[\(x, y\)\]"):
        lanewise.jit(examples=(np.ones(3), np.ones(3)))(package)


def test_a_renamed_function_is_followed_with_each_of_its_examples(gate):
    package()
    gate.record("ops", "-t", V3)
    write("ops/energy.py", MODULE.replace("def energy", "def power"))
    found = {(each["code"], each["before"], each["kernel"]) for each in gate.findings("ops", "-t", V3, verdict=None)}
    assert found == {("renamed", "`energy`", "power"), ("renamed", "`energy#2`", "power#2")}
