"""send and recv. Each is posted at once, so messages keep the order of their calls."""

from __future__ import annotations

import threading
import time
from typing import Any

from torch import Tensor

from . import native
from .communicator import Communicator
from .errors import Error
from .job import Deadline
from .reductions import MOVE, name_of
from .staging import Staging
from .work import Work


class Transfer(Work):
    """A message in flight. The thread that waits for it advances it, else the progress thread."""

    _staging: Staging | None = None
    _deadline: Deadline | None = None
    _error: BaseException | None = None
    _is_done = False

    def __init__(
        self, comm: Communicator, tensor: Tensor, peer: int | None, tag: int, is_send: bool
    ) -> None:
        """A receive with no peer accepts a message from any rank."""
        if peer is not None and not 0 <= peer < comm.size:
            raise ValueError(f"there is no rank {peer} in a group of {comm.size}")
        if not 0 <= tag <= comm.job.highest_tag:
            raise ValueError(f"with this MPI a tag is from 0 to {comm.job.highest_tag}, not {tag}")
        MOVE[tensor.dtype]  # raises for a quantized one
        other = native.ANY_RANK if peer is None else peer
        self._message = comm.post(tensor, is_send, other, tag) or self._stage(
            comm, tensor, is_send, other, tag
        )
        # The rest happens while the message travels.
        super().__init__()
        self._comm, self._peer, self._tag, self._is_send = comm, peer, tag, is_send
        self._outputs = tensor
        self._lock = threading.Lock()
        comm.job.progress.pending.add(self)

    def _stage(
        self, comm: Communicator, tensor: Tensor, is_send: bool, peer: int, tag: int
    ) -> native.Message:
        staging = self._staging = Staging([tensor], comm.job.takes_cuda)
        self._device = staging.device
        memory = staging.stand_in(tensor, is_read=is_send, is_written=not is_send)
        staging.seal()
        with staging.active():
            staging.load_whole()
        with staging.on_device():
            message = comm.post(memory, is_send, peer, tag, staging.is_on_device)
        if not message:
            raise ValueError("the MPI backend cannot reach the memory of this tensor")
        return message

    def _describe(self) -> str:
        peer = "any rank" if self._peer is None else f"rank {self._comm.ranks[self._peer]}"
        verb, way = ("send", "to") if self._is_send else ("recv", "from")
        amount = f"{self._outputs.numel()} {name_of(self._outputs.dtype)}"
        return f"{verb} of {amount} {way} {peer} with tag {self._tag}"

    def _start_deadline(self) -> None:
        """The group's time-out counts from when somebody wants the result."""
        comm = self._comm
        ranks = comm.ranks if self._peer is None else [comm.ranks[self._peer]]
        self._deadline = self._deadline or Deadline(
            comm.job, self._describe(), ranks, comm.seconds, is_receive=not self._is_send
        )

    def _advance(self, blocking: bool) -> None:
        """The lock must be held."""
        if self._is_done:
            return
        if self._staging:
            with self._staging.on_device():
                outcome = self._message.advance(blocking)
        else:
            outcome = self._message.advance(blocking)
        try:
            if outcome != native.PENDING:
                self._accept(outcome)
                self._conclude(None)
            elif self._deadline:
                self._deadline.check()
        except Error as error:
            self._message.abandon()
            self._conclude(error)

    def _accept(self, outcome: int) -> None:
        if not self._is_send and outcome in (0, native.MISSIZED):
            self._peer = self._message.source
        if outcome == native.MISSIZED:
            wanted, got = self._message.tensor.nbytes, self._message.bytes
            raise Error(f"{self._describe()} takes {wanted} bytes, and got {got}")
        if outcome:
            native.check(outcome, self._describe())
        if self._staging and not self._is_send:
            try:
                with self._staging.active():
                    self._staging.store_whole()
            except RuntimeError as error:
                raise Error(f"{self._describe()} failed: {error}") from error

    def _conclude(self, error: BaseException | None) -> None:
        self._error, self._is_done = error, True
        self._comm.job.progress.pending.discard(self)
        if self._trigger or self._span:
            self._complete()

    def _call_back(self, trigger: Any) -> None:
        """Runs the callbacks in the pool, so that they cannot block progress. None run at exit."""
        if self._comm.job.progress.is_running:
            self._comm.job.pool.run(lambda: trigger.set_result(None))

    def _follow(self) -> bool:
        return not self._is_done

    def _await(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        comm = self._comm
        try:
            while True:
                with self._lock:
                    self._advance(True)
                if self._is_done or time.monotonic() > end:
                    return self._is_done
                self._start_deadline()
                if self._peer is not None:
                    comm.awaited = "send" if self._is_send else "recv", comm.ranks[self._peer]
        except BaseException as error:
            # Left posted, a receive would take the message of the next one.
            self.abandon(f"its wait was interrupted by {type(error).__name__}")
            raise
        finally:
            comm.awaited = None

    def poll(self) -> None:
        if self._lock.acquire(False):
            try:
                self._advance(False)
            finally:
                self._lock.release()

    def abandon(self, reason: str) -> None:
        with self._lock:
            if not self._is_done:
                self._message.abandon()
                self._conclude(Error(f"{self._describe()} was given up, since {reason}"))

    def is_completed(self) -> bool:
        if not self._is_done:
            self.poll()
        return self._is_done

    def exception(self) -> BaseException | None:
        return self._error

    def get_future(self) -> Any:
        self._start_deadline()
        return super().get_future()

    def source_rank(self) -> int:
        if self._is_send or self._peer is None:
            raise Error("only a receive has a source, and one from any rank only once it is done")
        return self._peer

    _source_rank = source_rank
