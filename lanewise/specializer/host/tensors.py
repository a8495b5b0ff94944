"""What a wrapper needs for a call that is given PyTorch's tensors, and so gives tensors."""

import sys
from typing import Any

from lanewise.runtime import as_ndarray
from lanewise.runtime.arrays import Array


def may_meet(a: Any, b: Any) -> bool:
    """Whether two tensors may overlap. It spares a call their conversion to arrays, which takes far longer."""
    gap = b.data_ptr() - a.data_ptr()
    low = a if gap >= 0 else b
    return bool(abs(gap) < (low.nbytes if low.is_contiguous() else low.untyped_storage().nbytes()))


def tensor_view(array: Array, tensor: Any) -> Any:
    """`array` lies in the memory of an argument. A view of that shares its version, so autograd sees writes."""
    torch, whole = sys.modules["torch"], as_ndarray(tensor)
    assert whole is not None
    if min(array.strides, default=0) < 0 or not (array.size and array.flags.writeable):  # a tensor cannot say these
        return torch.from_numpy(array.copy())
    if not isinstance(tensor, torch.Tensor):
        return torch.from_numpy(array)
    if array.dtype != whole.dtype:
        tensor = torch.view_as_real(tensor)
    offset = (array.ctypes.data - tensor.untyped_storage().data_ptr()) // array.itemsize
    return tensor.as_strided(array.shape, [step // array.itemsize for step in array.strides], offset)
