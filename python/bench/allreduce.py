"""All-reduce, among ranks that rank 0 starts on this machine, or as a job that a launcher starts.

As a job, it is started as `allreduce.py SECONDS`, and rank 0 prints the result of one round.
"""

import json
import os
import sys
import tempfile
import time
from typing import Any, List

import processes
import torch
import torch.distributed as dist
from precisions import SkipError
from workloads import Spec, Work, noise

FLOATS = {"cpu": 2 << 20, "cuda": 64 << 20}
JOB_SLICES = 12


class Sum(Work):
    def __init__(self, device: str, rank: int, size: int, local_rank: int, url: str) -> None:
        backend = "nccl" if device == "cuda" else "gloo"
        if device == "cuda":
            torch.cuda.set_device(local_rank)
        dist.init_process_group(backend, url, rank=rank, world_size=size)
        self.device, self.rank = device, rank
        self.zeros = torch.zeros(FLOATS[device], device=device)
        size_bytes = 4 * FLOATS[device]
        self.amount = size_bytes / 1e9 * 2 * (size - 1) / size  # nccl-tests' bus bandwidth
        self.about = f"{size} ranks over {backend}, {size_bytes >> 20} MiB"

    def check(self) -> float:
        numbers = noise(str(self.rank), self.device, 1024)
        dist.all_reduce(numbers)
        return float(numbers.abs().mean())

    def run(self, steps: int) -> None:
        for _ in range(steps):
            dist.all_reduce(self.zeros)
        if self.device == "cuda":
            torch.cuda.synchronize()

    def close(self) -> None:
        dist.destroy_process_group()


class ChainedSum(Sum):
    """A rank on this machine, which starts the next one and passes the number of steps on to it.
    Between slices the ranks wait on a pipe, since a collective would keep their GPUs busy."""

    def __init__(self, device: str, rank: int, size: int, store: str) -> None:
        self.followers = []
        if rank + 1 < size:
            follower = (
                processes.idle_helpers.pop() if processes.idle_helpers else processes.Helper()
            )
            follower.call(follow, device, rank + 1, size, store)
            self.followers.append(follower)
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(name, "lo")
        super().__init__(device, rank, size, rank, store)

    def run(self, steps: int) -> None:
        for follower in self.followers:
            follower.pipe.send(steps)
        super().run(steps)

    def ranks(self) -> List[int]:
        return [*super().ranks(), *(follower.process.pid for follower in self.followers)]

    def close(self) -> None:
        for follower in self.followers:
            follower.pipe.send(None)
        super().close()
        for follower in self.followers:
            follower.process.join()


def here(spec: Spec) -> Work:
    if not dist.is_available():
        raise SkipError("this torch has no torch.distributed")
    gpus = torch.cuda.device_count() if spec.is_large else 0
    device, size = ("cuda", gpus) if gpus > 1 else ("cpu", 2)
    store = f"file://{tempfile.mkdtemp(dir=os.path.dirname(__file__))}/store"
    return ChainedSum(device, 0, size, store)


def follow(requests: Any, device: str, rank: int, size: int, store: str) -> None:
    work = ChainedSum(device, rank, size, store)
    work.check()
    for steps in iter(requests.recv, None):
        work.run(steps)
    work.close()


def job(seconds: float) -> None:
    rank, size, local = (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK"))
    work = Sum("cuda" if torch.cuda.is_available() else "cpu", rank, size, local, "env://")

    def timed(steps: int) -> float:
        start = time.perf_counter()
        work.run(steps)
        return time.perf_counter() - start

    loss = work.check()
    timed(2)
    step_seconds = torch.tensor([timed(2) / 2], device=work.device)
    dist.broadcast(step_seconds, 0)
    steps = max(1, int(seconds / JOB_SLICES / float(step_seconds)))
    speeds = [work.amount * steps / timed(steps) for _ in range(JOB_SLICES)]
    dist.barrier()
    work.close()
    if rank == 0:
        peak = work.peak_bytes()
        answer = {"about": work.about, "loss": repr(loss), "speeds": speeds, "peak_bytes": peak}
        print("dodai-answer", json.dumps(answer), flush=True)


if __name__ == "__main__":
    job(float(sys.argv[1]))
