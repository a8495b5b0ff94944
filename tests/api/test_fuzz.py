"""A few cases of each fuzzer, so that tools/fuzz.py keeps working."""

import pytest

from tools.fuzz import outcome_of, request_of


@pytest.mark.parametrize("kind", ["llvm", "schedule"])
def test_a_mutated_input_gives_a_result_or_a_clear_error(kind):
    outcomes = dict(outcome_of(request_of(kind, case)) for case in range(6))
    assert "result" in outcomes and len(outcomes) > 1
    assert not any(outcomes.values()), outcomes
