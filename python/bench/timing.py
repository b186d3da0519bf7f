"""Removes noise from the timings: that of the heap, of other processes, and of start-up."""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path
from typing import Callable, List, Tuple

LIBC = ctypes.CDLL(None)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def fix_heap_policy() -> None:
    """By itself, glibc gives a step's memory back to the kernel in one process and keeps it in the
    next, which makes the same code a tenth slower or faster for life."""
    if not any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ):
        LIBC.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        LIBC.mallopt(M_TRIM_THRESHOLD, 1 << 30)


def seconds_waited() -> float:
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0


def own_clock() -> float:
    """Returns a time that excludes this thread's waits for a processor, but not its sleeps."""
    while True:
        waited, now = seconds_waited(), time.perf_counter()
        if waited == seconds_waited():
            return now - waited


def threads_times(processes: List[int]) -> Tuple[float, float]:
    """Returns how long all their threads have run, and how long they have waited to run."""
    ran = waited = 0
    for process in processes:
        for thread in Path(f"/proc/{process}/task").iterdir():
            with contextlib.suppress(OSError):
                times = (thread / "schedstat").read_bytes().split()
                ran, waited = ran + int(times[0]), waited + int(times[1])
    return ran / 1e9, waited / 1e9


def seconds_on_one_processor(processes: List[int], work: Callable[[], None]) -> float:
    """Returns how long the processes would take for the work if they had one processor to
    themselves: the time that they ran, or more if they clearly slept."""
    ran_before, waited_before = threads_times(processes)
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    ran, waited = threads_times(processes)
    return max(ran - ran_before, seconds - (waited - waited_before))


def cache_bytecode(source: Path, compiled: Path) -> None:
    """Redirects the bytecode cache if it is not writable, or each start would recompile torch."""
    may_write = not sys.dont_write_bytecode and os.access(source.parent, os.W_OK)
    if hasattr(sys, "pycache_prefix") and not may_write and not compiled.exists():
        directory = str(Path(__file__).with_name("bytecode"))
        sys.dont_write_bytecode, sys.pycache_prefix = False, directory
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=directory)
