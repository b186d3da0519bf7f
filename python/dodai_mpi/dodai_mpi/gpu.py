"""CUDA's streams, and the pinned host memory through which a GPU's tensors reach MPI."""

from __future__ import annotations

import contextlib
import functools
import threading
from typing import Any, Iterable, Iterator

import torch
from torch import Tensor


def holds(tensor: Tensor) -> bool:
    return bool(tensor.is_cuda)


@functools.lru_cache(maxsize=None)
def stream_of(device: Any, thread: int) -> Any:
    return torch.cuda.Stream(device, priority=-1)


def side_stream(device: Any) -> Any:
    """Each thread has its own stream, so that no call waits for another call's event."""
    return stream_of(device, threading.get_ident())


@contextlib.contextmanager
def after(event: Any, device: Any) -> Iterator[None]:
    """Runs on a side stream, which does not wait for later kernels. The exit waits for it."""
    stream = side_stream(device)
    with torch.cuda.device(device), torch.cuda.stream(stream):
        stream.wait_event(event)
        try:
            yield
        finally:
            stream.synchronize()


@contextlib.contextmanager
def context(device: Any) -> Iterator[None]:
    """For a call of MPI on a thread that may have no CUDA context yet."""
    with torch.cuda.device(device):
        side_stream(device).query()
        yield


def bytes_of(tensor: Tensor) -> Tensor:
    return tensor.data.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


class Mirror:
    """Pinned memory that stands in for a plain tensor on a GPU."""

    def __init__(self, tensor: Tensor) -> None:
        self.host = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
        self.tensor = tensor

    def spans(self, pieces: Iterable[tuple[int, int]]) -> list[Span]:
        """Returns those of a call's pieces that lie in this memory."""
        host, device = bytes_of(self.host), bytes_of(self.tensor)
        places = sorted({(address - host.data_ptr(), size) for address, size in pieces if size})
        return [
            Span(host[start : start + size], device[start : start + size])
            for start, size in places
            if 0 <= start < len(host)
        ]


class Span:
    """The same bytes on the host and on the GPU. The copies only enter the current stream."""

    def __init__(self, host: Tensor, device: Tensor) -> None:
        self.host, self.device = host, device

    def to_host(self, part: slice) -> None:
        self.host[part].copy_(self.device[part], non_blocking=True)

    def to_device(self, part: slice) -> None:
        self.device[part].copy_(self.host[part], non_blocking=True)
