"""staged.py: the path of CUDA tensors, with host memory for the GPU and streams that lag.

A copy that enters a stream is made only when somebody waits for it, the latest that CUDA allows. So
a missing wait gives a wrong result.
"""

import collections
import contextlib
import functools
import itertools
import warnings
from unittest import mock

import torch
import torch.distributed as dist

warnings.simplefilter("ignore", FutureWarning)
dist.init_process_group("mpi")
from dodai_mpi import communicator, gpu, native  # noqa: E402

RANK, SIZE = dist.get_rank(), dist.get_world_size()
COUNT = 2_500_003
LOG = []


class Stream:
    def __init__(self):
        self.queue = collections.deque()

    def add(self, name, action):
        LOG.append(name)
        self.queue.append(action)

    def run(self, marker=None):
        while self.queue and (marker is None or marker in self.queue):
            self.queue.popleft()()

    def record_event(self):
        self.queue.append(marker := mock.Mock())
        return mock.Mock(synchronize=functools.partial(self.run, marker))

    def wait_event(self, event):
        self.queue.append(event.synchronize)

    synchronize = run

    def query(self):
        return not self.queue


CALLERS, SIDE = Stream(), Stream()


@contextlib.contextmanager
def lagging_gpu(takes_cuda):
    copy, empty, advance = torch.Tensor.copy_, torch.empty, communicator.Communicator.advance
    pinned = set()

    def lagging_copy(target, source, non_blocking=False):
        is_to_host = target.untyped_storage().data_ptr() in pinned
        name = ("to host" if is_to_host else "to device") if non_blocking else "on device"
        SIDE.add(name, lambda: copy(target, source))

    def poisoned(*shape, pin_memory=False, **options):
        tensor = empty(*shape, **options).fill_(-1)
        if not pin_memory:  # as torch does when it is told to be deterministic
            CALLERS.queue.append(lambda: tensor.fill_(-2))
        (pinned.add if pin_memory else pinned.discard)(tensor.data_ptr())
        return tensor

    def logged_advance(*arguments):
        LOG.append("transfer")
        return advance(*arguments)

    def bind_only_stand_ins(comm, *arguments):
        return native.Queue.bind(comm, *arguments) if len(arguments) == 8 else None

    def post_only_stand_ins(comm, *arguments):
        return native.Queue.post(comm, *arguments) if len(arguments) == 5 else None

    with (
        mock.patch.multiple(gpu, holds=lambda _: True, side_stream=lambda _: SIDE),
        mock.patch.multiple(
            torch.cuda,
            current_stream=lambda _: CALLERS,
            device=mock.MagicMock(),
            stream=mock.MagicMock(),
        ),
        mock.patch.multiple(
            communicator.Communicator,
            advance=logged_advance,
            bind=bind_only_stand_ins,
            post=post_only_stand_ins,
        ),
        mock.patch.object(dist.group.WORLD._comm.job, "takes_cuda", takes_cuda),
        mock.patch.object(torch.Tensor, "copy_", lagging_copy),
        mock.patch.object(torch, "empty", poisoned),
    ):
        yield


def values(rank, count=COUNT):
    return (torch.arange(count) % 1009 + rank).float()


def computed(tensor, is_strided):
    """Returns a tensor that gets its values from a kernel which has yet to run."""
    result = torch.zeros(len(tensor), 1 + is_strided)[:, 0]
    CALLERS.queue.append(lambda: result.add_(tensor))
    return result


def all_reduce(given):
    dist.all_reduce(tensor := given(values(RANK)))
    return tensor, sum(map(values, range(SIZE)))


def mean(given):
    dist.all_reduce(tensor := given(values(RANK)), dist.ReduceOp.AVG, async_op=True).wait()
    return tensor, sum(map(values, range(SIZE))) / SIZE


def broadcast(given):
    dist.broadcast(tensor := given(values(RANK)), 1)
    return tensor, values(1)


def all_gather(given):
    dist.all_gather_into_tensor(output := given(torch.zeros(SIZE * COUNT)), given(values(RANK)))
    return output, torch.cat(list(map(values, range(SIZE))))


def reduce_scatter(given):
    whole = given(torch.cat([values(RANK + rank) for rank in range(SIZE)]))
    dist.reduce_scatter_tensor(output := given(torch.zeros(COUNT)), whole)
    return output, sum(values(RANK + rank) for rank in range(SIZE))


def uneven_all_to_all(given):
    def piece(source, target):
        return values(source, COUNT if source == target == 0 else 5 + target)

    sent = [piece(RANK, rank) for rank in range(SIZE)]
    wanted = [piece(rank, RANK) for rank in range(SIZE)]
    output, sizes = given(torch.cat(wanted) * 0), (list(map(len, side)) for side in (wanted, sent))
    dist.all_to_all_single(output, given(torch.cat(sent)), *sizes)
    return output, torch.cat(wanted)


def message(given):
    tensor = given(values(RANK))
    if RANK < 2:
        (dist.recv if RANK else dist.send)(tensor, 1 - RANK)
    else:
        CALLERS.run()
    return tensor, values(RANK if RANK > 1 else 0)


# The last rank also takes part with tensors of the host.
for case, takes_cuda, is_strided in itertools.product(
    (all_reduce, mean, broadcast, all_gather, reduce_scatter, uneven_all_to_all, message),
    (False, True),
    (False, True),
):
    LOG.clear()
    if RANK == SIZE - 1 and is_strided:
        got, wanted = case(torch.clone)
    else:
        with lagging_gpu(takes_cuda):
            got, wanted = case(functools.partial(computed, is_strided=is_strided))
    assert not CALLERS.queue and not SIDE.queue and torch.equal(got, wanted), (
        case.__name__,
        takes_cuda,
        is_strided,
    )
    steps = [name for name, _ in itertools.groupby(LOG)]
    if case is all_reduce and not is_strided:
        through_host = ["to host", *["transfer", "to device"] * 3, "transfer"]
        assert steps == (["transfer"] if takes_cuda else through_host), steps
dist.barrier()
print("staged;", end="", flush=True)
