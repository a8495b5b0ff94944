"""The CPU back end against the interpreter, on random kernels and on the corpus."""

import platform
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
from support.corpus import CORPUS, check_corpus_kernel
from support.random_kernels import (
    GRIDS,
    LOOPS,
    PRODUCTS,
    SHAPES,
    check_random_kernel,
    for_random_kernels,
    numbered_case,
)

import lanewise
from lanewise.analysis import costs
from lanewise.codegen.llvm.targets import TARGETS
from lanewise.cpu.policy import hidden_products

FAST_PATHS = [shape for shape in SHAPES if shape != "nests"]


@pytest.fixture
def as_if_large(monkeypatch):
    """Makes small sizes take the paths of large ones: threads, cache blocks and streaming stores."""
    monkeypatch.setattr(costs, "THREAD_WORK", 0)
    for name, rows in {"_ROWS": 9, "_TRIANGLE_ROWS": 7, "_SEPARATED_ROWS": 9, "_SOLVED_ROWS": 5, "_PIVOTS": 5}.items():
        monkeypatch.setattr(hidden_products, name, rows)
    monkeypatch.setattr(hidden_products, "_MOST_COLUMNS", 11)
    for name, target in TARGETS.items():
        monkeypatch.setitem(TARGETS, name, replace(target, machine=replace(target.machine, l1=2048, l2=4096, l3=256)))


@for_random_kernels(20)
def test_random_kernels(case):
    check_random_kernel(case, "cpu")


@pytest.mark.usefixtures("as_if_large")
@for_random_kernels(20, ["nests"])
def test_random_nests_as_if_large(case):
    check_random_kernel(case, "cpu")


@pytest.mark.usefixtures("as_if_large")
@for_random_kernels(20, FAST_PATHS)
def test_fast_paths_as_if_large(case):
    check_random_kernel(case, "cpu")


@pytest.mark.usefixtures("as_if_large")
@for_random_kernels(30, LOOPS)
def test_ordinary_loops_as_if_large(case):
    check_random_kernel(case, "cpu")


@pytest.mark.usefixtures("as_if_large")
@for_random_kernels(30, PRODUCTS)
def test_hidden_products_as_if_large(case):
    check_random_kernel(case, "cpu")


@pytest.mark.usefixtures("as_if_large")
@for_random_kernels(16, GRIDS)
def test_grids_as_if_large(case):
    check_random_kernel(case, "cpu")


TRANSFORMS = {
    ("tile", "factorization"): "factorization",
    ("distribute", "product"): "triangle",
    ("merge", "coalesced"): "padded_convolution",
    ("pad", "zeros"): "padded_convolution",
    ("privatize", "totals"): "shared_matrix",
    ("tile", "contraction"): "contraction",
    ("tile", "time"): "time_steps",
    ("fuse", "producer"): "pipeline",
    ("skew", "wavefront"): "table",
    ("skew", "rows"): "filtered_rows",
    ("tile", "transpose"): "transpose",
    ("interchange", "accumulate-inside"): "contraction",
    ("interchange", "along-rows"): "column_reduction",
    ("specialize", "by-length"): "contraction",
    ("unroll-and-jam", "shared-loads"): "matrix_vector",
    ("unroll", "short-loop"): "convolution",
    ("fuse", "shared-buffer"): "neighbours",
    ("shuffle", "small-stride"): "interleaved",
    ("shuffle", "neighbours"): "stencil",
    ("hoist", "invariant"): "nests",
    ("streaming-store", "beyond-cache"): "in_place",
    ("specialize", "unit-stride"): "strides",
    ("speculate", "search"): "search",
    ("speculate", "state"): "record",
    ("peel", "edges"): "edges",
    ("peel", "crossing"): "recurrence",
    ("reorder", "loads"): "recurrence",
    ("reorder", "statements"): "recurrence",
    ("distribute", "recurrence"): "recurrence",
    ("distribute", "nest"): "two_sweeps",
    ("forward", "recurrence"): "recurrence",
    ("guess", "recurrence"): "filters",
    ("carry", "previous"): "carried",
    ("carry", "scan"): "carried",
    ("merge", "short-rows"): "rows",
    ("hoist", "precomputed"): "rows",
    ("hoist", "reduction"): "cosine",
    ("distribute", "folds"): "attention",
    ("privatize", "histogram"): "counts",
    ("arithmetic", "narrow"): "pixels",
    ("arithmetic", "reciprocal"): "pixels",
    ("arithmetic", "popcount"): "bits",
}


def test_the_docs_list_these_transforms():
    table = (Path(__file__).parents[2] / "docs" / "decisions.md").read_text("utf-8").partition("## Transforms")[2]
    assert set(re.findall(r"^\| `(.+?)` \| `(.+?)` ", table, re.MULTILINE)) == set(TRANSFORMS)


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("transform", TRANSFORMS, ids="/".join)
def test_random_kernels_reach_each_transform(transform):
    def reaches(case):
        request = {"target": "cpu:x86-64-v3", "emit": ["asm"], "options": {"math": case.math}}  # v2 lacks some
        result = lanewise.compile(case.source, cache=False, **request)
        return transform in {(each.kind, each.code) for each in result.decisions if each.outcome == "applied"}

    cases = (numbered_case(number, [TRANSFORMS[transform]]) for number in range(100))
    reaching = list(islice(filter(reaches, cases), 2))
    assert len(reaching) == 2
    for case in reaching:
        check_random_kernel(case, "cpu")


@for_random_kernels(10)
def test_random_kernels_on_the_oldest_cpu(case):
    check_random_kernel(case, "cpu:x86-64-v2" if platform.machine() == "x86_64" else "cpu")


@for_random_kernels(4)
def test_random_kernels_compile_for_other_cpus(case):
    for target in ("cpu:x86-64-v4", "cpu:aarch64"):
        result = lanewise.compile(case.source, target=target, options={"math": case.math}, cache=False)
        assert result.artifact("library").startswith(b"\x7fELF")


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(name):
    check_corpus_kernel(name, "cpu")
