"""Shows calls to torch.profiler under the names that torch's own backends use."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor

is_on: Callable[[], bool] = torch.autograd._profiler_enabled


def begin(name: str, inputs: Sequence[Tensor]) -> Any:
    return torch.autograd._record_function_with_args_enter(f"mpi:{name}", *inputs)


@contextlib.contextmanager
def recording(name: str, inputs: Sequence[Tensor]) -> Iterator[None]:
    record = begin(name, inputs)
    try:
        yield
    finally:
        torch.autograd._record_function_with_args_exit(record)


class Span:
    """The record of an asynchronous call. A future ends it, since only that takes the state of
    the profiler along to another thread."""

    def __init__(self, name: str, inputs: Sequence[Tensor]) -> None:
        self._ending = [torch.futures.Future()]
        end_with = torch.ops.profiler._call_end_callbacks_on_jit_fut._RecordFunction
        end_with(begin(name, inputs), self._ending[0])

    def end(self) -> None:
        """Any thread may call this, and only the first counts."""
        with contextlib.suppress(IndexError):
            self._ending.pop().set_result(None)
