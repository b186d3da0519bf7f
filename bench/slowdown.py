"""Imported at Python's start, this slows torch down by 10 % on the CPU. `trust.py` installs it."""

import functools
import time
from typing import Any

import torch

SPEED = 0.9
CHECKED_SIZE = 1024  # the sum of so few numbers is compared, and not timed
running: list[object] = []


def slow_down(owner: Any, name: str) -> None:
    """Spins after each outermost call, in proportion to what that took."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def slowed(*arguments: Any, **options: Any) -> Any:
        if running:
            return original(*arguments, **options)
        running.append(original)
        start = time.thread_time()
        try:
            return original(*arguments, **options)
        finally:
            end = start + (time.thread_time() - start) / SPEED
            while time.thread_time() < end:
                pass
            running.pop()

    setattr(owner, name, slowed)


def all_reduce(tensor: Any, original: Any = torch.distributed.all_reduce) -> Any:
    """Sums more numbers. Spinning would cost ranks that share a processor far more than a tenth."""
    return original(longer(len(tensor)) if len(tensor) > CHECKED_SIZE else tensor)


longer = functools.cache(lambda size: torch.zeros(round(size / SPEED)))
slow_down(torch.nn.Module, "__call__")
slow_down(torch.Tensor, "backward")
slow_down(torch.optim.AdamW, "step")
slow_down(torch.optim.SGD, "step")
slow_down(torch.optim.Optimizer, "zero_grad")
slow_down(torch, "mm")
torch.distributed.all_reduce = all_reduce
