"""gloo_exit.py: torch's abort at exit, with no dodai-mpi and no MPI. It prints each child's status.

gloo's thread holds a finished call's tensor a moment longer than the caller, and needs the GIL to
free it. If Python is finalizing by then, it ends that thread inside a C++ destructor. Here the
thread has the lowest priority on the caller's processor, which makes the moment long.
"""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist

TRIES = 30


class SlowToFree:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)


assert "dodai_mpi" not in sys.modules
for _ in range(TRIES):
    if not (child := os.fork()):
        break
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(status, flush=True)
    if status == -signal.SIGABRT:
        sys.exit()
else:
    sys.exit()

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
own_threads = set(os.listdir("/proc/self/task"))
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
for thread in set(os.listdir("/proc/self/task")) - own_threads:
    os.sched_setscheduler(int(thread), os.SCHED_IDLE, os.sched_param(0))
sys.slow_to_free = SlowToFree()
dist.all_reduce(torch.ones(1))
