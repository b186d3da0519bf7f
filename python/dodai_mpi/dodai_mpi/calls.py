"""The tensors of a call, and its description for messages."""

from __future__ import annotations

from typing import Any, Sequence

from torch import Tensor

from . import native
from .reductions import name_of


def tensors_of(side: Any) -> list[Tensor]:
    """A call's outputs or inputs are None, a tensor, or a list of them."""
    return [] if side is None else [side] if isinstance(side, Tensor) else list(side)


def inputs_of(*calls: native.Call) -> list[Tensor]:
    """A rank that only receives counts its outputs, as torch's backends do."""
    return [each for call in calls for each in tensors_of(call.inputs) or tensors_of(call.outputs)]


def describe(call: native.Call, ranks: Sequence[int]) -> str:
    """`ranks` are the group's members in the world."""
    if call.kind == native.BARRIER:
        return call.name
    tensor = inputs_of(call)[0]
    dtype, root = name_of(tensor.dtype), ranks[call.root]
    name = f"{call.name} ({call.codes.name})" if call.codes.name else call.name
    receives, sends = ([size // tensor.element_size() for _, size in it] for it in call.pieces())
    if call.kind in (native.BROADCAST, native.SCATTER):
        way = f" from rank {root}"
    else:
        way = f" to rank {root}" if call.kind in (native.REDUCE, native.GATHER) else ""
    if call.kind == native.REDUCE_SCATTER:
        return f"{name} of {sends} {dtype}"
    is_even_gather = call.kind == native.ALL_GATHER and receives == sends
    if is_even_gather or call.kind in (native.BROADCAST, native.ALL_REDUCE, native.REDUCE):
        return f"{name} of {tensor.numel()} {dtype}{way}"
    if call.kind in (native.GATHER, native.ALL_GATHER):
        sends = [sends[call.root]]
    if call.kind == native.SCATTER:
        receives = [receives[call.root]]
    sides = (("sending", sends, call.inputs), ("receiving", receives, call.outputs))
    amounts = [
        f"{verb} {', '.join(map(str, counts))} {dtype}"
        for verb, counts, side in sides
        if side is not None
    ]
    return ", ".join([name + way, *amounts])
