"""One environment's part in `dodai bench`: worker.py MAX_THREADS [MODULE...]

Imports the modules and reports its device. Each line of its input is then a request, as JSON with
`do`, and gets one line of answer. It may have `skip` or `error` in place of what was asked.
"""

import contextlib
import faulthandler
import functools
import gc
import importlib
import importlib.util
import json
import os
import sys
import textwrap
import time
import traceback
from pathlib import Path
from typing import Any, Callable, Dict

import processes
import timing

Answer = Dict[str, Any]


class Worker:
    def __init__(self, torch: Any, device: str, most_threads: int) -> None:
        self.torch, self.device, self.processors = torch, device, most_threads
        if not os.environ.get("OMP_NUM_THREADS") and torch.get_num_threads() > most_threads:
            torch.set_num_threads(most_threads)
        self.threads = torch.get_num_threads()
        self.work: Any = None
        self.precision: Any = None

    def describe(self) -> Answer:
        on_cpu = f"CPU, {self.threads} thread{'s' * (self.threads > 1)}"
        return {
            "device": self.device,
            "processor": self.torch.cuda.get_device_name() if self.device == "cuda" else on_cpu,
        }

    def synchronize(self) -> None:
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def make(self, request: Answer) -> Answer:
        from precisions import PRECISIONS, SkipError
        from workloads import Spec

        if self.device == "cuda":
            self.torch.cuda.reset_peak_memory_stats()
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # the peak of the resident size
        module, function, *arguments = request["call"]
        try:
            self.precision = PRECISIONS[request["precision"]](self.device)
            spec = Spec(self.precision, request["large"], request["batch"], request["model"])
            self.work = getattr(importlib.import_module(module), function)(spec, *arguments)
        except SkipError as reason:
            return {"skip": str(reason)}
        return {"about": self.work.about, "amount": self.work.amount}

    def check(self, _: Answer) -> Answer:
        return {"loss": repr(self.work.check())}  # JSON has no NaN

    def run(self, request: Answer) -> Answer:
        ranks = self.work.ranks()
        if self.work.device == "cpu" and len(ranks) > self.processors == 1:
            run = functools.partial(self.work.run, request["steps"])
            return {"seconds": timing.seconds_on_one_processor(ranks, run)}
        # With several threads, the time that one waits says nothing about the others.
        is_alone = self.device == "cpu" and self.threads == 1 and len(ranks) == 1
        clock = timing.own_clock if is_alone else time.perf_counter
        self.synchronize()
        start = clock()
        self.work.run(request["steps"])
        self.synchronize()
        return {"seconds": clock() - start}

    def end(self, _: Answer) -> Answer:
        peak = self.work.peak_bytes()
        self.work.close()
        self.precision.close()
        self.work = self.precision = None
        gc.collect()
        self.torch.cuda.empty_cache()
        getattr(timing.LIBC, "malloc_trim", int)(0)
        return {"peak_bytes": peak}

    def restart(self, _: Answer) -> None:
        """The description that the next child sends is the answer."""
        os._exit(processes.RESTART_STATUS)


def serve(send: Callable[[Answer], None]) -> None:
    found = importlib.util.find_spec("torch")
    if not found or not found.cached:  # what is left of a removed package has no code
        send({"skip": "torch is not installed"})
        return
    timing.cache_bytecode(Path(str(found.origin)), Path(found.cached))
    timing.fix_heap_policy()
    torch = importlib.import_module("torch")
    for module in sys.argv[2:]:
        # The workload that needs it will meet the same error.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    # Otherwise the collection after each workload would take longer than the workload.
    getattr(gc, "freeze", gc.collect)()
    is_forked = not processes.cuda_has_started()
    if is_forked:
        processes.fork_server()
    if "allreduce" in sys.modules:
        processes.idle_helpers.append(processes.Helper())
    worker = Worker(torch, "cuda" if torch.cuda.is_available() else "cpu", int(sys.argv[1]))
    send({**worker.describe(), "is_forked": is_forked})
    for line in sys.stdin:
        request = json.loads(line)
        send(getattr(worker, request["do"])(request))


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints is no answer
    faulthandler.enable()

    def send(answer: Answer) -> None:
        print("dodai-answer", json.dumps(answer), file=answers, flush=True)

    try:
        serve(send)
    except Exception as error:
        traceback.print_exc()
        sys.stderr.flush()
        message = textwrap.shorten(f"{type(error).__name__}: {error}", 300, placeholder=" ...")
        send({"error": message.rstrip(":")})


if __name__ == "__main__":
    main()
