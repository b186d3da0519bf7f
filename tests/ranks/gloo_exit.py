"""gloo_exit.py: torch's abort at exit, with no dodai-mpi and no MPI.

gloo's thread may hold a finished call's tensors a moment longer than the caller, and needs the GIL
to free them. If Python is finalizing by then, it ends that thread inside a C++ destructor. After a
blocking call that is a matter of chance. This script forces the same order of events.
"""

import os
import sys
import time

import torch
import torch.distributed as dist


class SlowToFree:
    def __del__(self, sleep=time.sleep):
        sleep(10)


assert "dodai_mpi" not in sys.modules
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
own_threads = set(os.listdir("/proc/self/task"))
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)

# gloo's thread runs only once this one has dropped the tensors, and gets the GIL only at the end.
for thread in set(os.listdir("/proc/self/task")) - own_threads:
    os.sched_setscheduler(int(thread), os.SCHED_IDLE, os.sched_param(0))
sys.setswitchinterval(1000)
sys.slow_to_free = SlowToFree()
result = bytearray(1 << 24)
dist.all_gather(
    [torch.frombuffer(result, dtype=torch.uint8)],
    torch.ones(len(result), dtype=torch.uint8),
    async_op=True,
)
while not result[-1]:
    pass
