"""The extension module that native/binding/ defines. An outcome is 0, one of these constants, or an
error code of MPI."""

from typing import Any, Callable, Mapping

PENDING: int
DISAGREED: int
NO_THREADS: int
FINALIZED: int
MISSIZED: int

WATCH: int
EXIT: int
WATCH_SENDS: int
EXIT_SENT: int
MEET: int

BARRIER: int
BROADCAST: int
ALL_GATHER: int
GATHER: int
SCATTER: int
ALL_TO_ALL: int
ALL_REDUCE: int
REDUCE: int
REDUCE_SCATTER: int

PRECHECK_BYTES: int

def start(shares_memory: bool, /) -> tuple[int, int, int, int, bool]:
    """Returns the outcome, the rank, the size, the highest tag, and whether MPI takes CUDA."""

def version() -> bytes: ...
def error_text(code: int, /) -> bytes: ...
def abort(status: int, /) -> None: ...
def signal(rank: int, signal: int, /) -> int: ...
def signal_take(rank: int, signal: int, /) -> int: ...
def await_unattended(seconds: float, /) -> None: ...
def is_builtin(type: int, operation: int, /) -> bool | None:
    """Whether MPI itself computes that reduction. None if there is no such reduction."""

def set_tensor_types(tensor: type, parameter: type, /) -> None: ...
def is_plain(tensor: Any, /) -> bool:
    """Whether the tensor's values are the bytes at its address, on whichever device."""

class Call:
    name: str
    kind: int
    root: int
    outputs: Any
    inputs: Any
    codes: Any
    options: Any
    staging: Any
    outcome: int
    is_done: bool
    error: BaseException | None
    def pieces(self) -> tuple[tuple[tuple[int, int], ...], tuple[tuple[int, int], ...]]:
        """The address and the size of what it receives from each rank, and sends to each."""

class Message:
    tensor: Any
    source: int
    bytes: int
    def advance(self, blocking: bool, /) -> int: ...
    def abandon(self) -> None: ...

class Queue:
    rank: int
    size: int
    shares_memory: bool
    has_failed: bool
    collectives: int
    transfers: int
    ticks: int
    def open(self, ranks: tuple[int, ...], rank: int, takes_cuda: bool, /) -> int: ...
    def bind(
        self,
        kind: int,
        outputs: Any,
        inputs: Any,
        codes: Mapping[Any, tuple[int, int, int, int]],
        root: int,
        output_shares: tuple[int, ...] | None = None,
        input_shares: tuple[int, ...] | None = None,
        is_on_device: bool = False,
        /,
    ) -> Call | None:
        """Each side is None, a tensor, or a list with one for each rank. Returns None if a tensor
        is not plain, or if an output overlaps an input."""

    def submit(self, call: Call, options: Any, is_blocking: bool, /) -> None: ...
    def wait(self, call: Call, seconds: float, /) -> bool: ...
    def notify(self, call: Call, callback: Callable[[], object], /) -> bool:
        """Only the first callback counts. Returns False if the call is done already."""

    def serve(self) -> None: ...
    def advance(self, call: Call, until: int, /) -> int: ...
    def part_bytes(self, call: Call, /) -> int: ...
    def abandon(self) -> None: ...
    def post(
        self, tensor: Any, is_send: bool, peer: int, tag: int, is_on_device: bool = False, /
    ) -> Message | None:
        """Returns None if the tensor is not plain."""
