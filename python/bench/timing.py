"""Removes noise from the timings: that of the heap, of other processes, and of start-up."""

import ctypes
import os
import sys
import time
from pathlib import Path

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


def cache_bytecode(source: Path, compiled: Path) -> None:
    """Redirects the bytecode cache if it is not writable, or each start would recompile torch."""
    may_write = not sys.dont_write_bytecode and os.access(source.parent, os.W_OK)
    if hasattr(sys, "pycache_prefix") and not may_write and not compiled.exists():
        directory = str(Path(__file__).with_name("bytecode"))
        sys.dont_write_bytecode, sys.pycache_prefix = False, directory
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=directory)
