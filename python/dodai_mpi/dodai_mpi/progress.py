"""A thread that advances messages which nobody waits for, and aborts a job stuck in MPI."""

from __future__ import annotations

import sys
import threading
import time
import weakref
from typing import Protocol

from . import native

CHECK_SECONDS = 0.05
# Added to a group's timeout, so that a rank that can raise an exception does so first.
STUCK_MARGIN_SECONDS = 5.0


class Pending(Protocol):
    def poll(self) -> None:
        """Makes progress without waiting."""

    def abandon(self, reason: str) -> None: ...


class Watched(Protocol):
    ticks: int  # counts the entries into MPI and the exits, so it is odd during a call
    seconds: float


class Watch:
    def __init__(self) -> None:
        self.ticks, self.stuck_for = 0, 0.0


class ProgressThread:
    def __init__(self, rank: int) -> None:
        self.pending: set[Pending] = set()
        self._rank = rank
        self._watches: dict[weakref.ref[Watched], Watch] = {}
        self.is_running = True
        self._thread = threading.Thread(target=self._serve, name="dodai_mpi progress", daemon=True)
        self._thread.start()

    def watch(self, group: Watched) -> None:
        self._watches[weakref.ref(group, self._watches.pop)] = Watch()

    def is_in_mpi(self) -> bool:
        return any(group.ticks % 2 for group, _ in self._live_watches())

    def stop(self) -> None:
        self.is_running = False
        self._thread.join()
        for transfer in self.pending.copy():
            transfer.abandon("this rank exits")

    def _live_watches(self) -> list[tuple[Watched, Watch]]:
        found = ((reference(), watch) for reference, watch in self._watches.copy().items())
        return [(group, watch) for group, watch in found if group]

    def _poll(self) -> None:
        for transfer in self.pending.copy():
            transfer.poll()

    def _serve(self) -> None:
        checked = time.monotonic()
        while self.is_running:
            native.await_unattended(CHECK_SECONDS)
            self._poll()
            passed = time.monotonic() - checked
            if passed >= CHECK_SECONDS:
                checked += passed
                # The time for which this process itself was suspended does not count.
                self._check_watches(min(passed, 1.0))

    def _check_watches(self, passed: float) -> None:
        """A blocking MPI call cannot be interrupted, so one that is stuck aborts the job."""
        for group, watch in self._live_watches():
            ticks = group.ticks
            watch.stuck_for = watch.stuck_for + passed if ticks % 2 and ticks == watch.ticks else 0
            watch.ticks = ticks
            if watch.stuck_for > group.seconds + STUCK_MARGIN_SECONDS:
                print(
                    f"dodai_mpi: rank {self._rank} timed out after {group.seconds:g} s inside a "
                    "call of MPI, which cannot be left; ending the job",
                    file=sys.stderr,
                    flush=True,
                )
                native.abort(1)
