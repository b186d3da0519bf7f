"""What each of torch's operators means to the extension, for each dtype."""

from __future__ import annotations

import zlib
from typing import Any, Dict, NamedTuple

import torch

from . import native

# In the order of native/dodai_mpi.h.
TYPES = ("int8", "uint8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")
OPERATIONS = ("SUM", "PRODUCT", "MIN", "MAX", "AVG", "BAND", "BOR", "BXOR")

ON_BOOL = {"SUM": "BOR", "MAX": "BOR", "PRODUCT": "BAND", "MIN": "BAND"}
PARTS_OF_COMPLEX = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def name_of(dtype: Any) -> str:
    return str(dtype).replace("torch.", "")


class Code(NamedTuple):
    label: int  # the same in every process
    width: int
    type: int = -1
    operation: int = -1


class Codes(Dict[Any, Code]):
    """An operator's Code for each dtype. One with no name only moves data."""

    def __init__(self, name: str = "") -> None:
        super().__init__()
        self.name = name

    def __missing__(self, dtype: Any) -> Code:
        kind = name_of(dtype)
        if kind.startswith("q"):
            raise ValueError("the MPI backend takes only dense tensors")
        label = zlib.crc32(f"{self.name} {kind}".encode()) >> 1
        self[dtype] = Code(label, dtype.itemsize, *self._reduction(kind) if self.name else ())
        return self[dtype]

    def _reduction(self, kind: str) -> tuple[int, int]:
        stored, operation = kind, self.name
        if kind == "bool" and operation != "AVG":
            stored, operation = "uint8", ON_BOOL.get(operation, operation)
        elif operation in ("SUM", "AVG"):
            stored = PARTS_OF_COMPLEX.get(kind, kind)
        if stored in TYPES and operation in OPERATIONS:
            numbers = TYPES.index(stored), OPERATIONS.index(operation)
            if native.is_builtin(*numbers) is not None:
                return numbers
        raise ValueError(f"the MPI backend cannot do ReduceOp.{self.name} on torch.{kind}")


ReduceOp = torch._C._distributed_c10d.ReduceOp
MOVE = Codes()
# A ReduceOp has the hash of its constant, which is the quickest way to tell it.
BY_HASH = {hash(op): Codes(name) for name, op in ReduceOp.RedOpType.__members__.items()}
SUM, PREMUL_SUM = (BY_HASH[hash(op)] for op in (ReduceOp.SUM, ReduceOp.RedOpType.PREMUL_SUM))


def factor_of(op: Any, tensor: torch.Tensor) -> float:
    """Returns what PREMUL_SUM multiplies this rank's input by."""
    if not (tensor.is_floating_point() and hasattr(op, "op")):
        raise ValueError("ReduceOp.PREMUL_SUM takes a factor, and tensors of floats")
    return float(op.__getstate__()[1])
