"""Lets a lazily conjugated tensor, such as `x.conj()`, reach an MPI group.

Before torch.distributed calls a group, it passes complex tensors to `torch.view_as_real`, which
refuses these. So its module gets a `torch` whose `view_as_real` returns a buffer in their place.
"""

from __future__ import annotations

import sys
import types
from typing import Any, Callable

import torch
from torch import Tensor
from torch.distributed import distributed_c10d


class ConjugateBuffer(Tensor):
    """Holds the real and imaginary parts of `original` while a call runs."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    original: Tensor


def load(tensor: Tensor) -> None:
    """Fills a buffer. Call this when the work runs, as earlier work may change the original."""
    if type(tensor) is ConjugateBuffer:
        torch.view_as_complex(tensor.data).copy_(tensor.original)


def store(tensor: Tensor) -> None:
    if type(tensor) is ConjugateBuffer:
        tensor.original.data.copy_(torch.view_as_complex(tensor.data))


def group_of_call(frame: Any) -> Any:
    """Returns the `group` argument of a function of torch.distributed, given its frame or that
    of a comprehension in it."""
    while frame.f_code.co_name.startswith("<"):
        frame = frame.f_back
    return frame.f_locals.get("group") or distributed_c10d.GroupMember.WORLD


def install(is_ours: Callable[[Any], bool]) -> None:
    """Patches torch.distributed. Groups of other backends keep torch's own behaviour."""

    def view_as_real(tensor: Tensor) -> Tensor:
        if not (tensor.is_conj() and is_ours(group_of_call(sys._getframe(1)))):
            return torch.view_as_real(tensor)
        parts = torch.view_as_real(
            torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        )
        buffer = parts.as_subclass(ConjugateBuffer)
        buffer.original = tensor
        return buffer

    proxy = types.ModuleType(torch.__name__)
    vars(proxy).update(
        vars(torch), view_as_real=view_as_real, __getattr__=lambda name: getattr(torch, name)
    )
    distributed_c10d.torch = proxy
