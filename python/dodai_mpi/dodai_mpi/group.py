"""The ProcessGroup that torch sees. It maps torch's calls, as they differ from release to release,
to those of the extension."""

from __future__ import annotations

import sys
import types
from datetime import timedelta
from typing import Any, Sequence

import torch
from torch import Tensor
from torch._C import _distributed_c10d as bindings
from torch.distributed import distributed_c10d

from . import conjugates, internals, native, profiling, staging
from .calls import inputs_of, tensors_of
from .communicator import Communicator, Record
from .native import Call
from .reductions import BY_HASH, MOVE, PREMUL_SUM, SUM, factor_of
from .transfers import Transfer
from .work import Batch, Collectives, Finished, Work

# From torch 2.8, the options tell whether the caller is going to wait at once.
HAS_ASYNC_OP = hasattr(bindings.AllreduceOptions, "asyncOp")
C10D_GLOBALS = vars(distributed_c10d)

Tensors = Sequence[Tensor]


def single(given: Any) -> Any:
    """Unwraps the one-element list that remains from torch's multi-GPU interface."""
    if type(given) is not list and isinstance(given, Tensor):
        return given
    if len(given) != 1:
        raise ValueError(f"the MPI backend takes one tensor for each rank, not {len(given)}")
    return given[0]


def single_list(given: Sequence[Any]) -> Any:
    return given if not given or type(given[0]) not in (list, tuple) else single(given)


def root_of(opts: Any, root: int | None) -> int:
    return int(getattr(opts, "rootRank", opts or 0) if root is None else root)


def pairs_of(outputs: Tensors, inputs: Tensors) -> list[tuple[Tensor, Tensor]]:
    if len(outputs) != len(inputs):
        raise ValueError(f"there are {len(outputs)} outputs for {len(inputs)} inputs")
    return list(zip(outputs, inputs))


def shares_of(side: str, tensor: Tensor, sizes: Sequence[int], ranks: int) -> Any:
    """Returns how many rows of an all-to-all's tensor each rank has, or None for equal shares."""
    rows = (tensor.shape or (1,))[0]
    if not sizes and rows % ranks == 0:
        return None
    what = f"the {side} of all_to_all"
    if not sizes:
        raise ValueError(f"{what} has {rows} rows, which {ranks} ranks cannot share evenly")
    if len(sizes) != ranks:
        raise ValueError(f"{what} takes a split size for each of {ranks} ranks, not {len(sizes)}")
    if sum(sizes) != rows or min(sizes) < 0:
        raise ValueError(f"{what} has {rows} rows, which cannot be split into {list(sizes)}")
    return tuple(map(int, sizes))


def c10d_locals(method: types.FrameType) -> Any:
    """Returns the locals of the method's caller if that is in torch.distributed, else None."""
    caller = method.f_back
    return caller.f_locals if caller and caller.f_globals is C10D_GLOBALS else None


class Group(bindings.ProcessGroup):
    # torch reads these from a group's backend, and this class is its own backend.
    supports_coalescing = supports_splitting = supports_shrinking = False
    supports_time_estimate = False

    def __init__(self, comm: Communicator) -> None:
        super().__init__(comm.rank, comm.size)
        self._comm = comm
        self._name = self._description = ""
        self._batch: list[Work] | None = None
        self._finished = Finished()

    def _move(
        self, kind: int, outputs: Any, inputs: Any, root: int = 0, shares: Any = (None, None)
    ) -> Call:
        comm = self._comm
        return comm.bind(kind, outputs, inputs, MOVE, root, *shares) or staging.bind(
            comm, comm.job.takes_cuda, kind, outputs, inputs, MOVE, root, shares
        )

    def _reduce(self, kind: int, outputs: Any, inputs: Any, op: Any, root: int = 0) -> Call:
        """`op` may be the options. Code that calls a group directly may pass a ReduceOp or None."""
        comm, op = self._comm, getattr(op, "reduceOp", op)
        codes, factor = SUM if op is None else BY_HASH.get(hash(op)), 1.0
        if codes is None:
            raise ValueError(f"{op!r} is not a ReduceOp")
        if codes is PREMUL_SUM:
            codes, factor = SUM, factor_of(op, tensors_of(inputs)[0])
        return (factor == 1 and comm.bind(kind, outputs, inputs, codes, root)) or staging.bind(
            comm, comm.job.takes_cuda, kind, outputs, inputs, codes, root, factor=factor
        )

    def _start(self, opts: Any, outputs: Any, *calls: Call) -> Any:
        """Only the methods below may call this, since it inspects their caller's frame."""
        comm = self._comm
        if HAS_ASYNC_OP:
            is_blocking, is_from_python = not getattr(opts, "asyncOp", True), True
        else:
            given = c10d_locals(sys._getframe(1))
            is_blocking = not (given or {}).get("async_op", True)
            is_from_python = given is not None
        if is_blocking or not calls:
            for call in calls:
                if profiling.is_on():
                    with profiling.recording(call.name, inputs_of(call)):
                        comm.submit(call, opts, True)
                else:
                    comm.submit(call, opts, True)
            return self._finished
        work = Collectives(comm, calls, outputs)
        if profiling.is_on():
            work.record(profiling.Span(calls[0].name, inputs_of(*calls)))
        for call in calls:
            comm.submit(call, opts, False)
        if self._batch is not None:
            self._batch.append(work)
        # In an older torch, a C++ caller would drop the Python half of a Work subclass.
        return work if is_from_python else bindings._create_work_from_future(work.get_future())

    def allreduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Any:
        tensor = single(tensors)
        call = self._reduce(native.ALL_REDUCE, tensor, tensor, opts if op is None else op)
        return self._start(opts, tensor, call)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Any:
        calls = (self._reduce(native.ALL_REDUCE, tensor, tensor, opts) for tensor in tensors)
        return self._start(opts, tensors, *calls)

    def reduce(
        self, tensors: Any, opts: Any = None, op: Any = None, root: int | None = None
    ) -> Any:
        tensor, root = single(tensors), root_of(opts, root)
        output = tensor if root == self._comm.rank else None
        op = getattr(opts, "reduceOp", None) if op is None else op
        return self._start(opts, tensor, self._reduce(native.REDUCE, output, tensor, op, root))

    def broadcast(self, tensors: Any, opts: Any = None, root: int | None = None) -> Any:
        tensor, root = single(tensors), root_of(opts, root)
        output, source = (None, tensor) if root == self._comm.rank else (tensor, None)
        return self._start(opts, tensor, self._move(native.BROADCAST, output, source, root))

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        outputs = single_list(outputs)
        return self._start(opts, outputs, self._move(native.ALL_GATHER, outputs, single(inputs)))

    def allgather_coalesced(
        self, lists: Sequence[Tensors], inputs: Tensors, opts: Any = None
    ) -> Any:
        """There is a list of outputs for each rank."""
        if any(len(outputs) != len(inputs) for outputs in lists):
            raise ValueError("each list of all_gather_coalesced takes one tensor for each input")
        sides = [[outputs[index] for outputs in lists] for index in range(len(inputs))]
        calls = (self._move(native.ALL_GATHER, *pair) for pair in zip(sides, inputs))
        return self._start(opts, [output for side in sides for output in side], *calls)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        return self._start(opts, output, self._move(native.ALL_GATHER, output, tensor))

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> Any:
        calls = (self._move(native.ALL_GATHER, *pair) for pair in pairs_of(outputs, inputs))
        return self._start(opts, outputs, *calls)

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None, op: Any = None) -> Any:
        output, op = single(outputs), opts if op is None else op
        call = self._reduce(native.REDUCE_SCATTER, output, single_list(inputs), op)
        return self._start(opts, output, call)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        return self._start(opts, output, self._reduce(native.REDUCE_SCATTER, output, tensor, opts))

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> Any:
        pairs = pairs_of(outputs, inputs)
        calls = (self._reduce(native.REDUCE_SCATTER, *pair, opts) for pair in pairs)
        return self._start(opts, outputs, *calls)

    def gather(self, outputs: Any, inputs: Any, opts: Any = None, root: int | None = None) -> Any:
        root = root_of(opts, root)
        outputs = single_list(outputs) if root == self._comm.rank else None
        return self._start(opts, outputs, self._move(native.GATHER, outputs, single(inputs), root))

    def gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        root = root_of(opts, None)
        outputs = output if root == self._comm.rank else None
        return self._start(opts, outputs, self._move(native.GATHER, outputs, tensor, root))

    def scatter(self, outputs: Any, inputs: Any, opts: Any = None, root: int | None = None) -> Any:
        output, root = single(outputs), root_of(opts, root)
        inputs = single_list(inputs) if root == self._comm.rank else None
        return self._start(opts, output, self._move(native.SCATTER, output, inputs, root))

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Any:
        return self._start(opts, outputs, self._move(native.ALL_TO_ALL, outputs, inputs))

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        taken: Sequence[int],
        given: Sequence[int],
        opts: Any = None,
    ) -> Any:
        ranks = self._comm.size
        shares = shares_of("output", output, taken, ranks), shares_of("input", tensor, given, ranks)
        return self._start(opts, output, self._move(native.ALL_TO_ALL, output, tensor, 0, shares))

    def barrier(self, opts: Any = None) -> Any:
        return self._start(opts, None, self._move(native.BARRIER, None, None))

    def _post(self, name: str, tensors: Any, peer: int | None, tag: int) -> Work:
        tensor = single(tensors)
        work = Transfer(self._comm, tensor, peer, tag, name == "send")
        if profiling.is_on():
            work.record(profiling.Span(name, [tensor]))
        if self._batch is not None:
            self._batch.append(work)
        return work

    def send(self, tensors: Any, rank: int, tag: int = 0) -> Work:
        return self._post("send", tensors, rank, tag)

    def recv(self, tensors: Any, rank: int, tag: int = 0) -> Work:
        return self._post("recv", tensors, rank, tag)

    def recv_anysource(self, tensors: Any, tag: int = 0) -> Work:
        return self._post("recvAnySource", tensors, None, tag)

    def _start_coalescing(self, device: Any) -> None:
        self._batch = []

    def _end_coalescing(self, device: Any) -> Work:
        parts, self._batch = self._batch or [], None
        whole = Batch()
        self._comm.job.pool.run(lambda: whole.gather(parts))
        return whole

    def record(self) -> Record:
        return self._comm.record()

    def set_timeout(self, timeout: timedelta) -> None:
        self._comm.seconds = timeout.total_seconds()

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        opts = bindings.BarrierOptions()
        opts.timeout = timeout
        self.barrier(opts).wait()

    @property
    def _device_types(self) -> list[Any]:
        """Empty during set-up, since torch would otherwise look for a backend in C++."""
        if self not in distributed_c10d._world.pg_map:
            return []
        return [torch.device(kind) for kind in ("cpu", "cuda")[: 1 + torch.cuda.is_available()]]

    def _get_backend(self, device: Any) -> Group:
        return self

    # torch keeps these in a group's backends, and reads them under both spellings.

    def getBackendName(self) -> str:
        return "mpi"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    _get_backend_name = getBackendName
    _set_group_name, _set_group_desc = setGroupName, setGroupDesc
    group_name, group_desc = property(getGroupName), property(getGroupDesc)


for _method, _aliases in internals.METHODS.items():
    for _alias in _aliases:
        setattr(Group, _alias, getattr(Group, _method))

conjugates.install(lambda group: isinstance(group, Group))
