"""The handle that an asynchronous call returns."""

from __future__ import annotations

import math
import threading
from datetime import timedelta
from typing import Any, Sequence

import torch
from torch import Tensor
from torch._C._distributed_c10d import Work as BaseWork

from . import native
from .calls import tensors_of
from .errors import Error, Timeout
from .job import seconds_of
from .profiling import Span

# Guards each Work's future, so that a Work that has none needs no lock of its own.
FUTURES = threading.RLock()


class Work(BaseWork):
    """A subclass defines _await, is_completed and exception, and calls _complete at the end if
    _follow has asked for that."""

    # A Work is made for every call, so what it seldom has is left to the class.
    _outputs: Any = None
    _device: Any = None
    _future: Any = None
    _trigger: Any = None
    _span: Span | None = None

    def _await(self, seconds: float) -> bool:
        raise NotImplementedError

    def _follow(self) -> bool:
        """Asks for a call of _complete. Returns False if the work is done already."""
        return not self.is_completed()

    def _complete(self) -> None:
        if self._span:
            self._span.end()
        with FUTURES:
            trigger, self._trigger = self._trigger, None
        if trigger is not None:
            self._call_back(trigger)

    def _call_back(self, trigger: Any) -> None:
        trigger.set_result(None)

    def record(self, span: Span) -> None:
        self._span = span
        if not self._follow():
            span.end()

    def wait(self, timeout: timedelta | None = None) -> bool:
        """If `timeout` passes, the work goes on."""
        seconds = (timeout and seconds_of(timeout)) or math.inf
        if not self._await(seconds):
            raise Timeout(f"Work.wait timed out after {seconds:g} s")
        if self._span:
            self._span.end()
        error = self.exception()
        if error:
            raise error
        return True

    def is_success(self) -> bool:
        return self.exception() is None

    def result(self) -> list[Tensor]:
        if not self.is_completed():
            raise Error("the work has no result before it is completed")
        error = self.exception()
        if error:
            raise error
        return tensors_of(self._outputs)

    def synchronize(self) -> None:
        """No stream has to wait: completed work is complete on the GPU too."""

    def block_current_stream(self) -> None:
        self.wait()

    def get_future(self) -> Any:
        with FUTURES:
            if self._future is not None:
                return self._future
            trigger = torch.futures.Future(devices=[self._device] if self._device else None)
            # To torch's C++, and so to DDP, a future with set_exception() has succeeded. One whose
            # callback raised has failed.
            self._future = trigger.then(lambda _: self.result())
            self._trigger = trigger
            if not self._follow():
                self._trigger = None
                trigger.set_result(None)
            return self._future


class Finished(Work):
    """What a blocking call returns."""

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def exception(self) -> None:
        return None


class Collectives(Work):
    """One or more calls that follow each other in a queue."""

    def __init__(self, queue: native.Queue, calls: Sequence[native.Call], outputs: Any) -> None:
        super().__init__()
        self._queue, self._calls, self._outputs = queue, calls, outputs

    @property
    def _device(self) -> Any:
        devices = (call.staging.device for call in self._calls if call.staging)
        return next(filter(None, devices), None)

    def _await(self, seconds: float) -> bool:
        return self._queue.wait(self._calls[-1], seconds)

    def _follow(self) -> bool:
        return self._queue.notify(self._calls[-1], self._complete)

    def is_completed(self) -> bool:
        return self._calls[-1].is_done

    def exception(self) -> BaseException | None:
        for call in self._calls:
            if call.error:
                return call.error
        return None


class Batch(Work):
    """Done when all of its parts are, once some thread runs `gather`."""

    def __init__(self) -> None:
        super().__init__()
        self._done = threading.Event()
        self._error: BaseException | None = None

    def gather(self, parts: Sequence[Work]) -> None:
        for part in parts:
            try:
                part.wait()
            except Exception as error:
                self._error = self._error or error
        self._done.set()
        self._complete()

    def _await(self, seconds: float) -> bool:
        return self._done.wait(None if seconds == math.inf else seconds)

    def is_completed(self) -> bool:
        return self._done.is_set()

    def exception(self) -> BaseException | None:
        return self._error
