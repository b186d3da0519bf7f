"""ranks.py RAW_LIBRARY CASES: one of the two ranks that bench/mpi_backend.py starts.

CASES is a JSON list. For each, rank 0 prints a line of JSON with the times of each contender.
"""

import ctypes
import functools
import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

WIDTH, LAYERS, BATCH = 1024, 8, 32
BURST_SECONDS = 0.004

Burst = Callable[[int], float]  # makes so many calls, and returns the seconds


def ping_pong(tensor: Any, group: Any, is_async: bool) -> None:
    other = 1 - dist.get_rank()
    send, recv = (dist.isend, dist.irecv) if is_async else (dist.send, dist.recv)
    for function in (send, recv) if other else (recv, send):
        work = function(tensor, other, group)
        if is_async:
            work.wait()


def collective(
    name: str, source: Any, target: Any, group: Any, is_async: bool
) -> Callable[[], Any]:
    """The size of a case is that of the largest tensor."""
    if name == "send, recv":
        return functools.partial(ping_pong, source, group, is_async)
    is_root = dist.get_rank() == 0
    sources, targets = list(source.chunk(2)), list(target.chunk(2))
    function, *arguments = {
        "all_reduce": (dist.all_reduce, source),
        "reduce": (dist.reduce, source, 0),
        "broadcast": (dist.broadcast, source, 0),
        "all_gather": (dist.all_gather_single, target, sources[0]),
        "reduce_scatter": (dist.reduce_scatter_single, targets[0], source),
        "all_to_all": (dist.all_to_all_single, target, source),
        "gather": (dist.gather, sources[0], targets if is_root else None, 0),
        "scatter": (dist.scatter, targets[0], sources if is_root else None, 0),
        "barrier": (dist.barrier,),
    }[name]
    call = functools.partial(function, *arguments, group=group, async_op=is_async)
    return (lambda: call().wait()) if is_async else call


def training_step(name: str, group: Any) -> Callable[[], None]:
    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    if name == "DDP":
        model = torch.nn.parallel.DistributedDataParallel(model, process_group=group)
    else:
        mesh = dist.DeviceMesh.from_group(group, "cpu")
        for module in (*model, model):
            fully_shard(module, mesh=mesh)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(BATCH, WIDTH)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def burst_of(work: Callable[[], object], calls: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    seconds = torch.tensor(time.perf_counter() - start, dtype=torch.float64)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds)


def warm_burst_of(step: Callable[[], object], calls: int) -> float:
    """The first step after the other model's has to fault its memory in again."""
    step()
    return burst_of(step, calls)


def contenders(case: dict[str, Any], groups: dict[str, Any], raw_time: Any) -> dict[str, Burst]:
    name = case["name"]
    if name in ("DDP", "FSDP"):
        steps = {key: training_step(name, group) for key, group in groups.items()}
        return {key: functools.partial(warm_burst_of, step) for key, step in steps.items()}
    source, target = (
        torch.zeros(case["bytes"], dtype=torch.uint8).view(getattr(torch, case["dtype"]))
        for _ in range(2)
    )
    bursts: dict[str, Burst] = {
        key: functools.partial(burst_of, collective(name, source, target, group, case["is_async"]))
        for key, group in groups.items()
    }
    addresses = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (source, target))
    bursts["raw"] = functools.partial(raw_time, name.encode(), *addresses, case["bytes"] // 4)
    return bursts


def times_of(bursts: dict[str, Burst], rounds: int) -> dict[str, list[float]]:
    """The contenders take turns, so that a drift of the machine's speed meets all alike."""
    calls = {}
    for key, burst in bursts.items():
        burst(1)
        calls[key] = max(1, round(BURST_SECONDS / burst(1)))
    times: dict[str, list[float]] = {key: [] for key in bursts}
    for number in range(rounds):
        for key in list(bursts)[:: -1 if number % 2 else 1]:
            times[key].append(bursts[key](calls[key]) / calls[key])
    return times


def main(library: str, cases: str) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    dist.init_process_group("mpi")
    groups = {"mpi": dist.group.WORLD, "gloo": dist.new_group(backend="gloo")}
    raw_time = ctypes.CDLL(library).raw_time
    raw_time.restype = ctypes.c_double
    for case in json.loads(cases):
        times = times_of(contenders(case, groups, raw_time), case["rounds"])
        if dist.get_rank() == 0:
            print(json.dumps({**case, **times}), flush=True)
    dist.destroy_process_group()


main(*sys.argv[1:])
