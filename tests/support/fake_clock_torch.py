"""A fake `torch` that computes nothing and advances a fake clock, so that its speeds are exact.

comparison.py puts a BEHAVIOUR dict before this text. Time on the GPU passes only in `synchronize`.
"""

import os
import sys
import time

BEHAVIOUR = globals().get("BEHAVIOUR", {})
__version__ = "2.4.0"
now = queued = 0.0
steps = 0


class Anything:
    def __getattr__(self, name):
        return self

    def __call__(self, *arguments, **options):
        return self

    def __iter__(self):
        return iter(())

    def __float__(self):
        return float(BEHAVIOUR.get("loss", 1))

    def __exit__(self, *_):
        return False

    __enter__ = __getitem__ = __add__ = __sub__ = __mul__ = __mod__ = __call__


def __getattr__(name):
    if name.startswith("__") or name in BEHAVIOUR.get("lacks", ()):
        raise AttributeError(name)
    return Anything()


def step(kind):
    """Advances the clock by one step. The first step of a process takes 1,000 times as long."""
    global now, queued, steps
    with open("journal", "a") as journal:
        print(os.path.basename(sys.prefix), os.getpid(), file=journal)
    exec(BEHAVIOUR.get(kind, ""))
    seconds = BEHAVIOUR.get("seconds", 0.1) * (1 if steps else 1000)
    steps += 1
    if cuda.is_available():
        queued += seconds
    else:
        now += seconds
    return Anything()


class Cuda(Anything):
    def is_available(self):
        return "capability" in BEHAVIOUR

    def get_device_name(self):
        return "Fake GPU"

    def get_device_capability(self):
        return BEHAVIOUR["capability"]

    def max_memory_allocated(self):
        return 123_000_000

    def synchronize(self):
        global now, queued
        now, queued = now + queued, 0.0


def mm(*_):
    return step("matmul")


def get_num_threads():
    return 2


cuda, nn = Cuda(), Anything()
nn.cross_entropy = lambda *_: step("cnn")
time.perf_counter = lambda: now
exec(BEHAVIOUR.get("on_import", ""))
