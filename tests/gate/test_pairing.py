"""Which kernel of an edited model is compared with which of the baseline."""

from lanewise_service.gate.baseline import Entry, Key, Loop
from lanewise_service.gate.pairing import match_kernels


def paired(old, new):
    def entries(kernels):
        return {
            Key("m.py", f"net > {name}", "cpu"): Entry(loops=(Loop("i", shape=shape),), count=count)
            for name, shape, count in kernels
        }

    return {key.kernel[6:]: was.kernel[6:] for key, was in match_kernels(entries(old), entries(new)).items()}


def test_an_inserted_layer_is_new_though_it_takes_anothers_name():
    assert paired([("*:mm", "a", 1)], [("*:mm", "b", 1), ("*:mm#2", "a", 1)]) == {"*:mm#2": "*:mm"}


def test_a_launch_that_leaves_its_equals_is_compared_with_them():
    assert paired([("*:mm", "a", 3)], [("*:mm", "a", 2), ("*:mm#2", "b", 1)]) == {"*:mm": "*:mm", "*:mm#2": "*:mm"}


def test_a_kernel_is_followed_by_its_operators_within_its_role():
    old = [("up:mm+gelu", "a", 1), ("up:mm@weights", "b", 1), ("norm:sum", "c", 1)]
    assert paired(old, [("up:mm", "d", 1), ("cat", "e", 1)]) == {"up:mm": "up:mm+gelu"}
