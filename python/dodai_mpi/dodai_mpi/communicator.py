"""An MPI communicator. The extension runs its collectives, and calls the methods here for all that
is rare: staging, long waits and failures."""

from __future__ import annotations

import collections
from typing import Iterable, NamedTuple, Sequence

import torch

from . import native
from .calls import describe
from .errors import Error
from .job import Deadline, Job, seconds_of
from .reductions import MOVE

TEXT_BYTES = 512
MAX_RANKS_NAMED = 8

native.set_tensor_types(torch.Tensor, torch.nn.Parameter)


class Record(NamedTuple):
    """What `dodai run` reads, from another thread, to tell who waits for whom."""

    collectives: int  # how many have begun
    transfers: int
    call: str | None  # the name of the one that is being waited for
    peer: int | None  # its other end in the world, if it is a transfer


class Communicator(native.Queue):
    def __init__(self, ranks: Sequence[int], seconds: float) -> None:
        """`ranks` are world ranks. An empty list means all of them."""
        self.job = Job.get()
        self.ranks = tuple(ranks or range(self.job.size))
        self.seconds = seconds
        self.failure = "a wait was interrupted"
        self.awaited: tuple[str, int | None] | None = None  # a call's name, and its peer
        self.job.progress.watch(self)
        self.job.meet(self.ranks, seconds)
        outcome = self.open(self.ranks, self.ranks.index(self.job.rank), self.job.takes_cuda)
        native.check(outcome, "making a group")

    def summon(self) -> None:
        self.job.pool.run(self.serve)

    def conclude(self, call: native.Call) -> Exception | None:
        """Takes the current call to its end. Returns an error that leaves the group usable, and
        raises any other."""
        staging = call.staging
        if self.has_failed:
            return Error(f"the group cannot be used after an earlier failure: {self.failure}")
        if staging is None:
            return self._run(call, [native.END])
        with staging.active():
            if error := self._run(call, staging.steps(call.pieces(), self.part_bytes(call))):
                return error
            try:
                staging.store()
            except RuntimeError as refusal:
                return refusal
        return None

    def _run(self, call: native.Call, offsets: Iterable[int]) -> Error | None:
        self.awaited = call.name, None
        try:
            if call.outcome == native.PENDING:
                self._advance(call, offsets)
            if call.outcome not in (0, native.DISAGREED):
                native.check(call.outcome, describe(call, self.ranks))
        except BaseException as error:
            self.failure = str(error) or type(error).__name__
            self.abandon()
            raise
        finally:
            self.awaited = None
        return (
            Error(f"the ranks made different calls: {self._compare(call)}")
            if call.outcome
            else None
        )

    def _advance(self, call: native.Call, offsets: Iterable[int]) -> None:
        deadline = None
        for offset in offsets:
            while self.advance(call, offset) == native.PENDING:
                deadline = deadline or self._make_deadline(call)
                deadline.check()
            if call.outcome:
                return

    def _make_deadline(self, call: native.Call) -> Deadline:
        # Each rank watches only its neighbour, which is enough for some rank to notice an exit.
        neighbour = self.ranks[(self.rank + 1) % self.size]
        seconds = seconds_of(getattr(call.options, "timeout", None)) or self.seconds
        return Deadline(self.job, describe(call, self.ranks), [neighbour], seconds)

    def record(self) -> Record:
        name, peer = self.awaited or (None, None)
        return Record(self.collectives, self.transfers, name, peer)

    def share(self, text: str) -> list[str]:
        """All-gathers a short text from each rank, ahead of the queue."""
        memory = bytearray(TEXT_BYTES * self.size)
        own = text.encode()[:TEXT_BYTES]
        memory[self.rank * TEXT_BYTES : self.rank * TEXT_BYTES + len(own)] = own
        rows = torch.frombuffer(memory, dtype=torch.uint8).view(self.size, TEXT_BYTES)
        call = self.bind(native.ALL_GATHER, rows, rows[self.rank], MOVE, 0)
        assert call
        if error := self.conclude(call):
            raise error
        starts = range(0, len(memory), TEXT_BYTES)
        return [
            memory[at : at + TEXT_BYTES].rstrip(b"\0").decode(errors="replace") for at in starts
        ]

    def _compare(self, call: native.Call) -> str:
        callers = collections.defaultdict(list)
        for rank, text in zip(self.ranks, self.share(describe(call, self.ranks))):
            callers[text].append(str(rank))
        sentences = [
            f"rank{'s' * (len(ranks) > 1)} {', '.join(ranks[:MAX_RANKS_NAMED])}"
            f"{', ...' * (len(ranks) > MAX_RANKS_NAMED)}: {text}"
            for text, ranks in sorted(callers.items(), key=lambda each: len(each[1]))
        ]
        return "; ".join(sentences[:MAX_RANKS_NAMED])
