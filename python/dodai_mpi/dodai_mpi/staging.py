"""Gives a call plain memory in place of the tensors that the extension cannot use as they are.

A tensor gets a contiguous copy on its own device if it is strided, lazy or a subclass. One on a GPU
that MPI cannot read also gets a mirror in pinned memory, which is filled and emptied part by part
while other parts travel.
"""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager, Iterator, Sequence

import torch
from torch import Tensor

from . import conjugates, gpu, native
from .calls import tensors_of
from .reductions import Codes

IN_PLACE = (native.ALL_REDUCE, native.REDUCE)


def device_of(tensors: Sequence[Tensor]) -> Any:
    """Returns the one GPU that the tensors use, or None. Raises for unsupported tensors."""
    for tensor in tensors:
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise ValueError("the MPI backend takes only dense tensors")
        if not (tensor.is_cpu or tensor.is_cuda):
            raise ValueError(f"the MPI backend takes CPU and CUDA tensors, not {tensor.device}")
    devices = {tensor.device for tensor in tensors if gpu.holds(tensor)}
    if len(devices) > 1:
        raise ValueError("the tensors of one call must be on one GPU")
    return devices.pop() if devices else None


def needs_host(kind: int, codes: Codes, tensor: Tensor) -> bool:
    """Whether dodai-mpi itself computes with the values."""
    code = codes[tensor.dtype]
    is_inlined = kind == native.ALL_REDUCE and tensor.numel() * code.width <= native.PRECHECK_BYTES
    return bool(codes.name) and (is_inlined or not native.is_builtin(code.type, code.operation))


class Staging:
    """The stand-ins of one call. Make and seal it on the caller's thread."""

    def __init__(self, tensors: Sequence[Tensor], takes_cuda: bool, factor: float = 1) -> None:
        """Each input is multiplied by `factor`."""
        self.device = device_of(tensors)
        self.is_on_device = bool(self.device) and takes_cuda
        self._factor = factor
        self._event: Any = None
        self._is_inference = torch.is_inference_mode_enabled() or any(
            tensor.is_inference() for tensor in tensors
        )
        self._loads: list[tuple[Tensor, Tensor]] = []  # a tensor, and its copy
        self._stores: list[tuple[Tensor, Tensor]] = []
        self._sources: list[gpu.Mirror] = []
        self._targets: list[gpu.Mirror] = []

    def stand_in(
        self, side: Any, *, is_read: bool, is_written: bool, is_copied: bool = False
    ) -> Any:
        """Returns a side of the same form, whose tensors the extension can use."""
        if not isinstance(side, Tensor):
            options = {"is_read": is_read, "is_written": is_written, "is_copied": is_copied}
            return side and [self.stand_in(tensor, **options) for tensor in side]
        memory = side
        if is_copied or (is_read and self._factor != 1) or not native.is_plain(side):
            memory = torch.empty(side.shape, dtype=side.dtype, device=side.device)
            self._loads += [(side, memory)] * is_read
            self._stores += [(side, memory)] * is_written
        if self.is_on_device or not gpu.holds(side):
            return memory
        mirror = gpu.Mirror(memory)
        self._sources += [mirror] * is_read
        self._targets += [mirror] * is_written
        return mirror.host

    def seal(self) -> None:
        """Orders the call after all that is on the caller's stream. That includes the stand-ins,
        which torch fills when it is told to be deterministic."""
        self._event = self.device and torch.cuda.current_stream(self.device).record_event()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """The methods below need this context, whose exit waits for the GPU."""
        mode = torch.inference_mode() if self._is_inference else torch.no_grad()
        with mode, gpu.after(self._event, self.device) if self.device else contextlib.nullcontext():
            yield

    def steps(self, pieces: Any, part_bytes: int) -> Iterator[int]:
        """Yields each offset up to which the call may go on. It must have got there before the
        next is asked for. `pieces` are those that it receives and those that it sends."""
        self._load()
        targets = [span for mirror in self._targets for span in mirror.spans(pieces[0])]
        sources = [span for mirror in self._sources for span in mirror.spans(pieces[1])]
        longest = max((len(span.host) for span in targets + sources), default=0)
        parts = [slice(start, start + part_bytes) for start in range(0, longest, part_bytes)]
        events = [self._fetch(sources, part) for part in parts]
        if self.is_on_device:  # MPI knows nothing of streams
            gpu.side_stream(self.device).synchronize()
        for part, event in zip(parts, events):
            event.synchronize()
            yield part.stop
            for span in targets:
                span.to_device(part)
        yield native.END

    def _fetch(self, sources: Sequence[gpu.Span], part: slice) -> Any:
        for span in sources:
            span.to_host(part)
        return gpu.side_stream(self.device).record_event()

    def _load(self) -> None:
        for tensor, memory in self._loads:
            conjugates.load(tensor)
            memory.copy_(tensor)
            if self._factor != 1:
                memory.mul_(self._factor)

    def store(self) -> None:
        for tensor, memory in self._stores:
            # As with torch's own backends, autograd does not count this as a change.
            tensor.data.copy_(memory)
            conjugates.store(tensor)

    def load_whole(self) -> None:
        """For a message, which travels in one part."""
        self._load()
        for mirror in self._sources:
            mirror.host.copy_(mirror.tensor, non_blocking=True)

    def store_whole(self) -> None:
        for mirror in self._targets:
            mirror.tensor.data.copy_(mirror.host, non_blocking=True)
        self.store()

    def on_device(self) -> ContextManager[object]:
        """For a call of MPI outside `active`."""
        return gpu.context(self.device) if self.is_on_device else contextlib.nullcontext()


def bind(
    queue: native.Queue,
    takes_cuda: bool,
    kind: int,
    outputs: Any,
    inputs: Any,
    codes: Codes,
    root: int,
    shares: Sequence[Any] = (None, None),
    factor: float = 1,
) -> native.Call:
    """As Queue.bind, for any tensors."""
    tensors = tensors_of(outputs) + tensors_of(inputs)
    takes_cuda = takes_cuda and not any(needs_host(kind, codes, each) for each in tensors[:1])
    # The second try is for outputs that overlap the inputs.
    for is_copied in (False, True):
        staging = Staging(tensors, takes_cuda, factor)
        is_in_place = kind in IN_PLACE and outputs is not None
        sends = staging.stand_in(inputs, is_read=True, is_written=is_in_place, is_copied=is_copied)
        receives = (
            sends if is_in_place else staging.stand_in(outputs, is_read=False, is_written=True)
        )
        call = queue.bind(
            kind, receives, sends, codes, root, shares[0], shares[1], staging.is_on_device
        )
        if call:
            staging.seal()
            call.staging = staging
            return call
    raise ValueError("the MPI backend cannot reach the memory of these tensors")
