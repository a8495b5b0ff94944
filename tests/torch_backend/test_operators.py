"""Each lowered operator agrees with eager PyTorch, on PyTorch's own samples. LANEWISE_TEST_SAMPLES asks for more."""

import os
import random

import pytest
import torch
from support.compiled_graphs import assert_close, traced
from torch.testing._internal.common_methods_invocations import op_db

from lanewise.torch.operators import LOWERINGS
from lanewise.torch.operators.table import TYPES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error:a kernel refused")

SAMPLES = int(os.environ.get("LANEWISE_TEST_SAMPLES", 2))
# These reach the lowered operators that have no samples under their own names.
COMPOSITE = """
    conv1d conv2d conv3d linear matmul layer_norm group_norm batch_norm rms_norm softmax log_softmax cross_entropy pad
    interpolate max_pool1d max_pool2d max_pool3d adaptive_avg_pool2d scaled_dot_product_attention reshape split stack
    embedding_bag
    conv_transpose1d conv_transpose2d conv_transpose3d __getitem__ std tril roll
"""
NAMES = {str(operator).split(".")[1] for operator in LOWERINGS} | set(COMPOSITE.split())
INFOS = [
    info for info in op_db if info.name.rpartition(".")[2] in NAMES and info.supported_dtypes("cpu") & TYPES.keys()
]


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.formatted_name)
def test_agrees_with_eager(info):
    rng = random.Random(info.formatted_name)
    torch.manual_seed(0)
    dtypes = [dtype for dtype in TYPES if dtype in info.supported_dtypes("cpu")]
    for at in range(SAMPLES):
        dtype = torch.float32 if at % 2 == 0 and torch.float32 in dtypes else rng.choice(dtypes)
        samples = info.sample_inputs_func(info, "cpu", dtype, False)  # sample_inputs seeds for each, which is slow
        sample = rng.choice([each for each in samples if not each.kwargs.get("dropout_p")])
        args = sample.input, *sample.args
        got, _ = traced(info.op, args, sample.kwargs)
        assert_close(got, info.op(*args, **sample.kwargs), strides=False)
