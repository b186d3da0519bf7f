"""New processes that need not import torch again. They are forked before CUDA starts, since it
does not survive a fork."""

import contextlib
import multiprocessing
import os
import re
import signal
import warnings
from pathlib import Path
from typing import Any, Callable, List

from timing import LIBC

GPU_DEVICE = re.compile("/dev/(nvidia|dxg)")
PR_SET_PDEATHSIG = 1
RESTART_STATUS = 213  # the status of a child that asks to be replaced by a new one


def cuda_has_started() -> bool:
    """Any library may have started it, and asking torch would."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if GPU_DEVICE.search(os.readlink(descriptor)):
                return True
    return False


def die_with_parent() -> None:
    """A suspended process would not notice its parent's end."""
    LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def fork_server() -> None:
    """Returns in a forked child, and forks again whenever that exits with RESTART_STATUS."""
    # The only other threads are those of NumPy's BLAS, which is safe across a fork.
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
    while True:
        child = os.fork()
        if not child:
            die_with_parent()
            return
        end = os.waitpid(child, 0)[1]
        status = 128 + os.WTERMSIG(end) if os.WIFSIGNALED(end) else os.WEXITSTATUS(end)
        if status != RESTART_STATUS:
            os._exit(status)


class Helper:
    """A process that waits to be given a function, and then has a pipe from its parent."""

    def __init__(self) -> None:
        starter: Any = multiprocessing.get_context("spawn" if cuda_has_started() else "fork")
        theirs, self.pipe = starter.Pipe(duplex=False)
        self.process = starter.Process(target=helper_serve, args=(theirs,), daemon=True)
        self.process.start()

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """The function gets the pipe before these arguments."""
        self.pipe.send((function, arguments))


def helper_serve(pipe: Any) -> None:
    die_with_parent()
    # Its parent must not wait for it at exit, but a daemon could not start helpers of its own.
    multiprocessing.current_process().daemon = False
    function, arguments = pipe.recv()
    function(pipe, *arguments)
    os._exit(0)  # Python takes a second to unload torch


# Those that were forked before this process computed anything, and have no work yet.
idle_helpers: List[Helper] = []
