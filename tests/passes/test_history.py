"""The artifact `passes`."""

import re

import pytest
from support.service import kernel

import lanewise
from lanewise.passes.shared import SHARED

TARGETS = ["cpu:x86-64-v3", "cpu:x86-64-multi", "cuda:sm_90", "intel:pvc", "mlir"]


@pytest.mark.parametrize("target", TARGETS)
def test_it_leads_from_the_source_to_the_ir_that_is_emitted(target):
    text = lanewise.compile(kernel(), target=target, emit=["passes"]).artifact("passes").decode()
    sections = re.findall(r"^# after ([\w-]+)(: unchanged)?\n((?:[^#].*\n)*)", text, re.MULTILINE)
    names = [name for name, _, _ in sections]
    assert names[: len(SHARED) + 1] == ["front-end", *(each.name for each in SHARED)]
    assert names.count("schedule") == 1
    assert all(bool(unchanged) != bool(ir) for _, unchanged, ir in sections)
    assert ("dead-code", ": unchanged", "") in sections
    last = [ir for _, _, ir in sections if ir][-1]
    assert last == lanewise.compile(kernel(), target=target, emit=["ir"]).artifact("ir").decode()
