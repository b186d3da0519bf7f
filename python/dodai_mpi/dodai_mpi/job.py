"""This process as a rank of the MPI job: its start, its exit, and those of the others."""

from __future__ import annotations

import atexit
import math
import os
import re
import sys
import threading
import time
from datetime import timedelta
from typing import Any, Sequence

from . import launchers, native
from .errors import Error, Timeout
from .progress import ProgressThread
from .threads import Pool

# After waiting this long, a rank asks the other rank whether it has exited.
WATCH_SECONDS = 1.0
# What a rank sent before its exit has arrived after this long.
IN_FLIGHT_SECONDS = 3.0
# How long collectives that nobody waits for may hold up the exit.
EXIT_SECONDS = 2.0
MEET_POLL_SECONDS = 0.0002


def seconds_of(timeout: timedelta | None) -> float | None:
    """torch expresses "no timeout" as zero or less."""
    return timeout.total_seconds() if timeout and timeout > timedelta(0) else None


class Job:
    _started: Job | None = None

    @classmethod
    def get(cls) -> Job:
        job = cls._started = cls._started or Job()
        if job._process != os.getpid():
            raise Error("MPI cannot be used in a forked child of a rank")
        launcher, count = launchers.detect()
        job.require_shared_world(f"{launcher} started", count)
        return job

    def __init__(self) -> None:
        if launchers.by_torchrun() > 1:
            raise self._wrong_launcher("torchrun started", launchers.detect()[1])
        shares_memory = os.environ.get("DODAI_MPI_SHARED_MEMORY") != "0"
        outcome, self.rank, self.size, self.highest_tag, takes_cuda = native.start(shares_memory)
        if outcome == native.NO_THREADS:
            raise Error(
                f"dodai_mpi needs MPI_THREAD_MULTIPLE, and {self.library()} was built or started "
                "without it"
            )
        if outcome == native.FINALIZED:
            raise Error("MPI has been finalized, and cannot be started again")
        native.check(outcome, "starting")
        self.takes_cuda = {"0": False, "1": True}.get(
            os.environ.get("DODAI_MPI_CUDA_AWARE", ""), takes_cuda
        )
        self.pool = Pool()
        self.progress = ProgressThread(self.rank)
        self.exit_deadline = math.inf
        self._process = os.getpid()
        # For each rank and question, when the answer came.
        self._exits: dict[tuple[int, int], float] = {}
        self._exits_lock = threading.Lock()
        self._status = 0
        if "mpi4py.MPI" in sys.modules and self.size > 1:
            self._abort_on_exception()
        atexit.register(self._exit)

    @staticmethod
    def library() -> str:
        first_line = native.version().decode(errors="replace").strip().split("\n")[0]
        return re.sub(r"(\s|Version:)+", " ", first_line.split(",")[0])

    def _wrong_launcher(self, source: str, count: int) -> Error:
        own = os.path.join(sys.prefix, "bin", "mpirun")
        return Error(
            f"wrong launcher: {source} {count} processes, but to {self.library()} each is a world "
            f"of one. Start the job with the mpirun of that MPI: "
            f"{own if os.path.exists(own) else 'mpirun'} -n {count} python ..."
        )

    def require_shared_world(self, source: str, count: int) -> None:
        if count > 1 and self.size == 1:
            raise self._wrong_launcher(source, count)

    def require_same_rank(self, rank: int, size: int) -> None:
        """An MPI group in a world of another backend needs torch's and MPI's ranks to match."""
        self.require_shared_world("torch's world has", size)
        if (rank, size) != (self.rank, self.size):
            raise Error(
                f"this process is rank {rank} of {size} to torch, but rank {self.rank} of "
                f"{self.size} to MPI"
            )

    def have_exited(self, ranks: Sequence[int], *, and_sent_all: bool) -> bool:
        question = native.WATCH_SENDS if and_sent_all else native.WATCH
        answer = native.EXIT_SENT if and_sent_all else native.EXIT
        now, exits = time.monotonic(), self._exits
        with self._exits_lock:
            for rank in ranks:
                if (rank, question) not in exits:
                    exits[rank, question] = math.inf
                    native.check(native.signal(rank, question), f"asking after rank {rank}")
            while (rank := native.signal_take(native.ANY_RANK, answer)) >= 0:
                exits[rank, question] = now
            return all(now - exits[rank, question] > IN_FLIGHT_SECONDS for rank in ranks)

    def meet(self, ranks: Sequence[int], seconds: float) -> None:
        """Waits for the members of a new group, since MPI's own wait cannot be interrupted."""
        what, others = "making a group", ranks[1:] if self.rank == ranks[0] else ranks[:1]
        if self.rank != ranks[0]:
            native.check(native.signal(ranks[0], native.MEET), what)
        for other in others:
            deadline = Deadline(self, what, [other], seconds)
            while native.signal_take(other, native.MEET) < 0:
                deadline.check()
                time.sleep(MEET_POLL_SECONDS)
        if self.rank == ranks[0]:
            for other in others:
                native.check(native.signal(other, native.MEET), what)

    def _abort_on_exception(self) -> None:
        """mpi4py ends MPI before the library learns the exit status, and would wait for ever."""
        show = sys.excepthook

        def show_and_abort(*exception: Any) -> None:
            show(*exception)
            if self._process == os.getpid() and not (sys.flags.inspect or hasattr(sys, "ps1")):
                self._status = 1

        sys.excepthook = show_and_abort

    def _exit(self) -> None:
        """No thread may be in MPI when the library finalizes it, after Python has ended."""
        if self._process != os.getpid():
            return
        if self._status:
            sys.stdout.flush()
            native.abort(self._status)
        self.exit_deadline = time.monotonic() + EXIT_SECONDS
        while not self.pool.wait(EXIT_SECONDS + 1) and self.progress.is_in_mpi():
            pass
        self.progress.stop()
        self.exit_deadline = math.inf  # the script's own handlers may be yet to come


class Deadline:
    """Limits one wait for other ranks: check() raises once the wait cannot succeed."""

    def __init__(
        self, job: Job, what: str, ranks: Sequence[int], seconds: float, *, is_receive: bool = False
    ) -> None:
        """The wait fails after `seconds`, or once all of the world ranks `ranks` have exited."""
        self._job, self._what, self._seconds = job, what, seconds
        self._ranks = [rank for rank in ranks if rank != job.rank]
        self._is_receive = is_receive
        self._start = time.monotonic()

    def check(self) -> None:
        now = time.monotonic()
        if now > self._job.exit_deadline:
            raise Error(f"{self._what} was given up, since this rank exits")
        if now - self._start > self._seconds:
            raise Timeout(
                f"{self._what} timed out after {self._seconds:g} s of waiting for another rank"
            )
        if (
            now - self._start > WATCH_SECONDS
            and self._ranks
            and self._job.have_exited(self._ranks, and_sent_all=self._is_receive)
        ):
            who = f"rank {self._ranks[0]}" if len(self._ranks) == 1 else "every other rank"
            raise Error(f"{self._what} can never finish: {who} has exited")
