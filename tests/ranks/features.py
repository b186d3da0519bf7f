"""features.py [NAME...]: what the backend must do on two ranks, a function for each."""

import contextlib
import copy
import gc
import itertools
import os
import signal
import sys
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

warnings.simplefilter("ignore", FutureWarning)
dist.init_process_group("mpi")
RANK = dist.get_rank()
OTHER = 1 - RANK
GLOO = dist.new_group(backend="gloo")
GLOO_BACKENDS = [GLOO._get_backend(torch.device("cpu"))]
IS_OLD = not hasattr(dist.AllreduceOptions, "asyncOp")
FEATURES = {}


def feature(function):
    FEATURES[function.__name__] = function


@contextlib.contextmanager
def raises(kind, *words):
    try:
        yield
    except kind as error:
        if not all(word in str(error) for word in words):
            raise
    else:
        raise AssertionError(f"no {kind.__name__} about {words}")


def brief_group():
    """Its time-out begins to count once it is made."""
    group = dist.new_group()
    group.set_timeout(timedelta(seconds=0.3))
    return group


def own(*shape):
    return torch.full(shape, RANK + 1.0)


def network():
    torch.manual_seed(RANK)
    layers = [torch.nn.Linear(64, 64), torch.nn.BatchNorm1d(64), torch.nn.Tanh()]
    return torch.nn.Sequential(*(copy.deepcopy(layer) for layer in layers * 4))


def trained(group, hook=None, **options):
    model = DistributedDataParallel(network(), process_group=group, bucket_cap_mb=0.01, **options)
    if hook:
        model.register_comm_hook(group, hook)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(8, 64)).square().mean().backward()
        optimizer.step()
    return [each.grad for each in model.parameters()]


@feature
def ddp_has_the_gradients_of_gloo():
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook

    for options in ({}, {"find_unused_parameters": True}, {"hook": fp16_compress_hook}):
        ours, gloo = trained(dist.group.WORLD, **options), trained(GLOO, **options)
        torch.testing.assert_close(ours, gloo, rtol=0, atol=0)


@feature
def hooks_that_chain_collectives_keep_the_ranks_in_step():
    from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook as power

    layers = torch.nn.Sequential(*(torch.nn.Linear(600, 600) for _ in range(6)))
    model = DistributedDataParallel(layers, bucket_cap_mb=1)
    model.register_comm_hook(power.PowerSGDState(None, start_powerSGD_iter=2), power.powerSGD_hook)
    for _ in range(8):
        model.zero_grad()
        model(torch.randn(4, 600) + RANK).square().mean().backward()
        gradients = torch.cat([each.grad.flatten() for each in model.parameters()])
        both = [torch.empty_like(gradients) for _ in range(2)]
        dist.all_gather(both, gradients, GLOO)
        assert torch.equal(*both)


@feature
def checkpoints_are_saved_and_loaded():
    if IS_OLD:
        return
    from torch.distributed import checkpoint
    from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict

    model = torch.nn.Linear(2, 2, bias=False)
    options = StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    set_model_state_dict(model, {} if RANK else {"weight": own(2, 2)}, options=options)
    checkpoint.async_save(model.state_dict(), checkpoint_id="checkpoint").result()
    loaded = {"weight": torch.zeros(2, 2)}
    checkpoint.load(loaded, checkpoint_id="checkpoint")
    assert (model.weight == 1).all() and (loaded["weight"] == 1).all()


@feature
def ddp_communicates_during_the_backward_pass():
    """The first layer's gradient is held back until the last layer's has been averaged."""
    model = network().append(torch.nn.Linear(64, 8192))  # fills the first bucket, of 1 MB
    parallel = DistributedDataParallel(model, bucket_cap_mb=0.01, gradient_as_bucket_view=True)
    inputs = torch.randn(8, 64)
    with parallel.no_sync():
        parallel(inputs).square().mean().backward()
    wanted = model[-1].weight.grad / 2
    dist.all_reduce(wanted, group=GLOO)
    seen = []

    def hold_back(_):
        deadline = time.monotonic() + 20
        while not torch.equal(model[-1].weight.grad, wanted) and time.monotonic() < deadline:
            time.sleep(0.001)
        seen.append(torch.equal(model[-1].weight.grad, wanted))

    for step in range(3):  # DDP lays out its buckets after the first
        if step == 2:
            model[0].weight.register_hook(hold_back)
        model.zero_grad(set_to_none=False)
        parallel(inputs).square().mean().backward()
    assert seen == [True]


@feature
def a_failed_collective_fails_the_backward_pass():
    group = brief_group()
    model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
    loss = model(own(2)).sum()
    if RANK == 0:
        with raises(RuntimeError, "timed out"):
            loss.backward()


@feature
def ddp_joins_uneven_inputs():
    gradients = []
    for group in (dist.group.WORLD, GLOO):
        model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
        with model.join():
            for _ in range(2 + 3 * RANK):
                model(own(2)).sum().backward()
        gradients.append(model.module.weight.grad)
    torch.testing.assert_close(*gradients)


@feature
def objects_travel():
    gathered, sent = [None, None], [{"from": RANK}]
    dist.all_gather_object(gathered, "x" * (RANK + 1))
    dist.broadcast_object_list(sent, src=1)
    assert (gathered, sent) == (["x", "xx"], [{"from": 1}])


@feature
def halves_round_as_in_torch():
    every = torch.arange(-(2**15), 2**15).to(torch.int16)
    order = torch.randperm(2**16, generator=torch.Generator().manual_seed(1))
    combine = {"SUM": torch.add, "PRODUCT": torch.mul, "MIN": torch.minimum, "MAX": torch.maximum}
    for dtype in (torch.float16, torch.bfloat16):
        for others in (every[order], every.roll(1), every.roll(2**15 + 3)):
            pair = every.view(dtype), others.view(dtype)
            for name, function in combine.items():
                tensor = pair[RANK].clone()
                dist.all_reduce(tensor, getattr(dist.ReduceOp, name))
                torch.testing.assert_close(tensor, function(*pair), rtol=0, atol=0, equal_nan=True)


@feature
def extremes_survive():
    large = torch.tensor([60000.0, 2**-24], dtype=torch.float16)
    dist.all_reduce(large, dist.ReduceOp.AVG)
    assert large.tolist() == [60000, 2**-24]
    tensor = own(100)
    tensor[RANK] = float("nan")
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    assert tensor[:2].isnan().all() and (tensor[2:] == 2).all()


def reduced_each_way(tensor, op):
    """The results of every reducing collective."""
    whole, rooted, part, listed = (tensor.clone() for _ in range(4))
    dist.all_reduce(whole, op)
    dist.reduce(rooted, 0, op)
    dist.reduce_scatter_tensor(part, torch.cat([tensor, tensor]), op)
    dist.reduce_scatter(listed, [tensor, tensor], op)
    return [whole, part, listed, *([rooted] if RANK == 0 else [])]


@feature
def an_average_that_fits_does_not_overflow():
    for dtype in torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        tensor = torch.tensor([100, high, low, high - RANK, low + RANK], dtype=dtype)
        for result in reduced_each_way(tensor, dist.ReduceOp.AVG):
            assert result.tolist() == [100, high, low, high - 1, low + 1 if low else 0], dtype
    for dtype in torch.float16, torch.bfloat16, torch.float32, torch.float64:
        limits = torch.finfo(dtype)
        tensor = torch.tensor([limits.max, limits.min, limits.tiny, float("inf")], dtype=dtype)
        for result in reduced_each_way(tensor, dist.ReduceOp.AVG):
            assert torch.equal(result, tensor), dtype
    tensor = torch.tensor([complex(3e38, -3e38), complex(float("inf"), 1)])
    for result in reduced_each_way(tensor, dist.ReduceOp.AVG):
        assert torch.equal(result, tensor)


@feature
def a_negated_view_keeps_its_sign_in_a_wider_type():
    base = own(2).half()
    dist.all_reduce(torch._neg_view(base) if RANK else base, dist.ReduceOp.AVG)
    assert base.tolist() == [0.5 if RANK else -0.5] * 2


@feature
def a_conjugated_view_is_read_and_written_through():
    base = torch.tensor([1 + 2j, 3 - 4j]) * (RANK + 1)
    dist.broadcast(base.conj(), 0)
    assert base.tolist() == [1 + 2j, 3 - 4j]
    dist.all_reduce(base.conj() if RANK else base)
    assert base.tolist() == [2, 6]

    # The second call reads what the first has written, though both are queued before either runs.
    base, both = torch.tensor([1 + 1j]), torch.zeros(2, dtype=torch.complex64)
    if RANK == 1:
        dist.barrier(GLOO)
    dist.all_reduce(base.conj(), async_op=True)
    last = dist.all_gather_into_tensor(both, base.conj(), async_op=True)
    if RANK == 0:
        dist.barrier(GLOO)
    last.wait()
    assert both.tolist() == [2 - 2j, 2 - 2j]
    with raises(RuntimeError, "view_as_real"):
        dist.all_reduce(base.conj(), group=GLOO)


@feature
def an_output_may_overlap_the_input():
    whole = torch.arange(2e5).view(2, -1) * (RANK + 1)
    plain = whole / (RANK + 1)
    dist.reduce_scatter_tensor(whole[RANK], whole)
    assert torch.equal(whole[RANK], plain[RANK] * 3)
    dist.all_gather_into_tensor(whole, whole[RANK])
    assert torch.equal(whole, plain * 3)
    row = torch.arange(8.0)
    dist.all_gather_into_tensor(row, row[2:6])
    assert row.tolist() == [2, 3, 4, 5] * 2
    whole += RANK
    dist.all_to_all_single(whole, whole)
    assert torch.equal(whole, torch.stack([plain[RANK] * 3, plain[RANK] * 3 + 1]))


@feature
def autograd_and_inference_mode_do_not_mind():
    leaf = own(2, 3).t().requires_grad_()
    loss = leaf.square().sum()
    dist.all_reduce(leaf, dist.ReduceOp.AVG, async_op=True).wait()
    loss.backward()
    with torch.inference_mode():
        frozen = own(2, 3).t()
    dist.all_reduce(frozen, async_op=True).wait()
    negated = torch.complex(own(1), own(1)).conj().imag
    dist.all_reduce(negated)
    assert (leaf == 1.5).all() and (frozen == 3).all() and negated.item() == -3


@feature
def calls_return_before_the_other_rank_comes():
    tensors = [own(5) * index for index in range(20)]
    if RANK == 1:
        dist.barrier(GLOO)
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors]
    if RANK == 0:
        with raises(TimeoutError):
            works[0].wait(timedelta(milliseconds=50))
        assert not works[0].is_completed()
        dist.barrier(GLOO)
    last = own(1)
    dist.all_reduce(last)
    assert all(work.is_completed() for work in works) and last.item() == 3
    assert [work.result()[0][0].item() for work in works] == list(range(0, 60, 3))


@feature
def a_callback_may_wait_for_another_collective():
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    assert dist.all_reduce(own(1), async_op=True).get_future().then(again).wait().item() == 6


@feature
def groups_run_side_by_side():
    groups = [dist.new_group(), dist.new_group()]
    tensors = [own(100_000), own(3) * 2]
    order = [RANK, OTHER]
    for work in [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in order]:
        work.wait()
    assert (tensors[0] == 3).all() and (tensors[1] == 6).all()


@feature
def groups_are_freed():
    """MPICH has about two thousand communicators."""
    for _ in range(2500 if "MPICH" in dist.group.WORLD._comm.job.library() else 100):
        dist.destroy_process_group(dist.new_group())
    gc.collect()
    with open("/proc/self/maps") as maps:
        assert maps.read().count("dodai-mpi-") < 10 and threading.active_count() < 10


@feature
def tags_sort_messages():
    sending = [dist.isend(own(70_000) * tag, OTHER, tag=tag) for tag in (1, 2, 2, 3)]
    for tag in (3, 2, 1, 2):
        tensor = torch.empty(70_000)
        assert dist.recv(tensor, tag=tag) == OTHER and (tensor == (OTHER + 1) * tag).all()
    assert all(work.wait() for work in sending)


@feature
def messages_move_while_nobody_waits():
    if RANK == 0:
        dist.isend(own(2, 2_000_000).t(), 1)
        gc.collect()
    else:
        tensor = torch.zeros(2, 2_000_000).t()
        assert dist.irecv(tensor).get_future().wait()[0].eq(1).all()
    dist.barrier(GLOO)


@feature
def calls_are_batched():
    got, tensors = torch.empty(2), [own(2), own(3)]
    operations = [dist.P2POp(dist.isend, own(2), OTHER), dist.P2POp(dist.irecv, got, OTHER)]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    with dist.distributed_c10d._coalescing_manager(device=torch.device("cpu")):
        for tensor in tensors:
            dist.all_reduce(tensor)
    lists = [[torch.empty(2), torch.empty(3)] for _ in range(2)]
    dist.all_gather_coalesced(lists, [own(2), own(3)])
    assert (got == OTHER + 1).all() and (torch.cat(tensors) == 3).all()
    assert [torch.cat(each).tolist() for each in lists] == [[1] * 5, [2] * 5]


@feature
def a_group_takes_calls_itself():
    group, tensor, outputs = dist.group.WORLD, own(1), [own(1), own(1)]
    group.allreduce(tensor, op=dist.ReduceOp.MAX).wait()
    group.allreduce([tensor]).wait()
    assert tensor.item() == 4
    group.allgather(outputs, own(1)).wait()
    group.broadcast(tensor := own(1), 1).wait()
    assert torch.cat([*outputs, tensor]).tolist() == [1, 2, 2]


@feature
def functional_collectives_and_fsdp_work():
    from torch.distributed import _functional_collectives as functional

    assert (functional.all_reduce(own(2), "sum", dist.group.WORLD) + 0).tolist() == [3, 3]
    dist.all_reduce(wrapped := functional.all_reduce(own(2), "sum", dist.group.WORLD))
    assert (wrapped + 0).tolist() == [6, 6]
    if IS_OLD:
        return
    from torch.distributed.fsdp import fully_shard

    gradients = []
    for group in (dist.group.WORLD, GLOO):
        torch.manual_seed(0)
        model = torch.nn.Linear(6, 5)
        fully_shard(model, mesh=dist.DeviceMesh.from_group(group, "cpu"))
        if group is not GLOO:
            model.set_gradient_divide_factor(4.0)  # by PREMUL_SUM
        model(own(6)).square().sum().backward()
        gradients.append(model.weight.grad.full_tensor())
    torch.testing.assert_close(gradients[0] * 2, gradients[1])


@feature
def ranks_that_disagree_all_get_an_exception():
    tensor = own(4 + RANK)
    with raises(
        RuntimeError, "rank 0: all_reduce (SUM) of 4 float32; rank 1: all_reduce (SUM) of 5"
    ):
        dist.all_reduce(tensor)
    assert (tensor == RANK + 1).all()
    for words, call in {
        "4 int32": lambda: dist.all_reduce(own(4).to([torch.float32, torch.int32][RANK])),
        "(MAX)": lambda: dist.all_reduce(own(4), [dist.ReduceOp.SUM, dist.ReduceOp.MAX][RANK]),
        "from rank 1": lambda: dist.broadcast(own(4), RANK),
        "rank 1: barrier": lambda: dist.barrier() if RANK else dist.all_reduce(own(0)),
        "receiving 1, 3": lambda: dist.all_to_all([own(1), own(3)], [own(1), own(2)]),
        "gather to rank 1": lambda: dist.gather(own(1), [own(1), own(1)], RANK),
        "of 2 float32": lambda: dist.all_reduce(own(RANK + 1), async_op=True).get_future().wait(),
    }.items():
        with raises(RuntimeError, "the ranks made different calls", words):
            call()
    dist.all_reduce(tensor[:4])
    assert (tensor[:4] == 3).all()


@feature
def a_message_of_another_size_is_an_exception():
    """Nothing is written, within the tensor or beyond its end."""
    memory = own(200_000)
    for sent, count in itertools.permutations((0, 1, 2, 4, 5000, 100_000, 100_001), 2):
        if RANK == 0:
            dist.send(own(sent), 1)
        else:
            with raises(RuntimeError, f"takes {4 * count} bytes, and got {4 * sent}"):
                dist.recv(memory[:count], 0)
    assert (memory == RANK + 1).all()


@feature
def a_receive_moves_while_its_rank_is_in_a_collective():
    tensor = own(300_000)
    work = dist.irecv(tensor, 0) if RANK else dist.send(tensor, 1)
    dist.all_reduce(own(1))
    assert (not work or work.wait()) and (tensor == 1).all()


@feature
def large_messages_keep_their_order():
    """There are more than a rank can lend, and the last is waited for first."""
    sizes = [70_000 + index if index % 5 else index // 5 for index in range(40)]
    tensors = [torch.empty(size) for size in sizes]
    works = [dist.isend(torch.arange(size) + own(size), OTHER) for size in sizes]
    works += [dist.irecv(tensor, OTHER) for tensor in tensors]
    assert all(work.wait() for work in reversed(works))
    assert all(torch.equal(each, torch.arange(len(each)) + OTHER + 1.0) for each in tensors)


@feature
def wrong_arguments_are_refused():
    group = dist.group.WORLD
    for words, call in {
        "BAND on torch.float32": lambda: dist.all_reduce(own(1), dist.ReduceOp.BAND),
        "AVG on torch.bool": lambda: dist.all_reduce(own(1).bool(), dist.ReduceOp.AVG),
        "only dense": lambda: dist.all_reduce(own(2).to_sparse()),
        "not meta": lambda: dist.all_reduce(own(2).to("meta")),
        "no rank 2": lambda: group.broadcast(own(1), 2),
        "no rank -1": lambda: group.send([own(1)], -1, 0),
        "not -1": lambda: dist.send(own(1), OTHER, tag=-1),
        "each of 2 ranks, not 3": lambda: dist.all_gather([own(1)] * 3, own(1)),
        "must have 6 elements, and has 5": lambda: dist.all_gather_into_tensor(own(5), own(3)),
        "one dtype": lambda: dist.reduce_scatter_tensor(own(1).double(), own(2)),
        "cannot share evenly": lambda: dist.all_to_all_single(own(3), own(3)),
        "split into [1, 1]": lambda: dist.all_to_all_single(own(3), own(3), [1, 1], [1, 2]),
        "not a ReduceOp": lambda: group.allreduce([own(1)], "sum"),
        "takes only dense": lambda: group.send([torch.empty(1, dtype=torch.qint8)], OTHER, 0),
        "one tensor for each rank": lambda: group.allreduce([own(1), own(1)]),
    }.items():
        with raises(ValueError, words):
            call()
    with raises(RuntimeError, "cannot share a group"):
        dist.new_group(backend="cpu:mpi,cuda:gloo")


@feature
def waits_time_out():
    group = brief_group()
    if RANK == 0:
        with raises(TimeoutError, "recv of 1 float32 from rank 1 with tag 0 timed out after 0.3 s"):
            dist.recv(own(1), 1, group)
    dist.barrier(GLOO)
    # The receive was withdrawn, and does not take this.
    tensor = own(1)
    (dist.send if RANK else dist.recv)(tensor, OTHER, group)
    assert tensor.item() == 2
    if RANK == 0:
        with raises(TimeoutError, "all_reduce (SUM) of 1 float32 timed out after 0.3 s"):
            dist.all_reduce(tensor, group=group)
        with raises(RuntimeError, "cannot be used after an earlier failure"):
            dist.barrier(group)


@feature
def a_late_message_stays_in_its_group():
    group = brief_group()
    if RANK == 0:
        with raises(TimeoutError):
            dist.recv(own(1), 1, group)
    dist.barrier(GLOO)
    if RANK == 1:
        dist.send(own(1), 0, group)
    dist.barrier() if IS_OLD else dist.monitored_barrier()
    dist.destroy_process_group(group)
    del group
    gc.collect()
    (dist.send if RANK else dist.recv)(tensor := own(1) * 5, OTHER, dist.new_group())
    assert tensor.item() == 10


@feature
def signals_interrupt_a_wait():
    group = dist.new_group()
    if RANK == 0:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with raises(KeyboardInterrupt):
            dist.recv(own(1), 1)
        signal.signal(signal.SIGALRM, lambda *_: dist.barrier(group))
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with raises(RuntimeError, "in the middle of another"):
            dist.all_reduce(own(1), group=group)
    dist.barrier(GLOO)
    (dist.send if RANK else dist.recv)(tensor := own(1), OTHER)
    assert tensor.item() == 2


@feature
def an_interrupted_collective_ends_its_group():
    """Else the next call would be paired with the one that the other rank has yet to make."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for seconds in 0.03, 0.25:
        group = dist.new_group()
        if RANK == 0:
            with raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, seconds)
                dist.all_reduce(own(1), group=group)
            if group.record().collectives:
                with raises(RuntimeError, "cannot be used after an earlier failure"):
                    dist.all_reduce(own(1), group=group)
        dist.barrier(GLOO)


@feature
def callbacks_stay_off_a_thread_that_waits():
    threads = []
    for _ in range(50):
        if RANK == 1:
            dist.barrier(GLOO)
        work = dist.all_reduce(own(1), async_op=True)
        future = work.get_future().then(lambda _: threads.append(threading.current_thread()))
        if RANK == 0:
            dist.barrier(GLOO, async_op=True)
        work.wait()
        future.wait()
    assert len(threads) == 50 and (RANK or threading.main_thread() not in threads)


@feature
def a_forked_child_is_refused():
    if not (child := os.fork()):
        with raises(RuntimeError, "forked child"):
            dist.barrier()
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def profiled(work):
    with torch.profiler.profile(record_shapes=True) as profile:
        work()
    return [event for event in profile.events() if event.name.startswith("mpi:")]


@feature
def the_profiler_sees_each_call():
    def calls():
        dist.all_reduce(own(2, 3))
        dist.broadcast(own(4), 1, async_op=True).wait()
        dist.reduce_scatter_tensor(own(2), own(2, 2).t(), async_op=True).get_future().wait()
        dist.all_gather([own(5), own(5)], own(5))
        (dist.send if RANK else dist.recv)(own(7), OTHER)
        dist.barrier()

    assert [(event.name, event.input_shapes) for event in profiled(calls)] == [
        ("mpi:all_reduce", [[2, 3]]),
        ("mpi:broadcast", [[4]]),
        ("mpi:reduce_scatter", [[2, 2]]),
        ("mpi:all_gather", [[5]]),
        ("mpi:send" if RANK else "mpi:recv", [[7]]),
        ("mpi:barrier", []),
    ]
    names = [event.name for event in profiled(lambda: trained(dist.group.WORLD))]
    assert names.count("mpi:all_reduce") >= 3


@feature
def the_profiler_sees_how_long_a_call_is_under_way():
    def late():
        works = [] if RANK else [dist.all_reduce(own(1), async_op=True)]
        dist.barrier(GLOO)
        time.sleep(0.1)
        dist.all_reduce(own(1)) if RANK else works[0].get_future().wait()

    (event,) = profiled(late)
    assert RANK or event.time_range.elapsed_us() > 90_000


@feature
def nothing_is_recorded_while_nobody_profiles():
    with mock.patch.object(torch.autograd, "_record_function_with_args_enter") as enter:
        dist.all_reduce(own(1))
        dist.all_reduce(own(1), async_op=True).wait()
        (dist.send if RANK else dist.recv)(own(1), OTHER)
    assert not enter.called


@feature
def tensors_are_released_after_their_call():
    gc.collect()
    with contextlib.ExitStack() as stack:
        stack.callback(gc.enable)
        gc.disable()
        tensors = [own(3), own(2, 2).t(), own(3), own(3)]
        references = list(map(weakref.ref, tensors))
        dist.all_reduce(tensors[0])
        dist.all_reduce(tensors[1])
        dist.all_reduce(tensors[2], async_op=True).wait()
        (dist.send if RANK else dist.recv)(tensors[3], OTHER)
        tensors.clear()
        dist.barrier(GLOO)
        assert [each() for each in references] == [None] * 4


@feature
def threads_may_share_a_group():
    def reduce_often(tensor):
        for step in range(300):
            work = dist.all_reduce(tensor.fill_(1), async_op=step % 3 > 0)
            work and (work.get_future() if step % 3 == 2 else work).wait()
            assert tensor.tolist() == [2, 2]

    with ThreadPoolExecutor() as pool:
        list(pool.map(reduce_often, [own(2) for _ in range(3)]))


@feature
def memory_is_shared_unless_that_is_off_and_leaves_no_file():
    is_wanted = os.environ.get("DODAI_MPI_SHARED_MEMORY") != "0"
    assert dist.group.WORLD._comm.shares_memory == is_wanted
    with open("/proc/self/maps") as maps:
        segments = [line for line in maps if "/dev/shm/dodai-mpi-" in line]
    assert bool(segments) == is_wanted and all("(deleted)" in line for line in segments)


@feature
def a_data_loader_may_fork():
    loader = torch.utils.data.DataLoader(range(4), num_workers=1)
    assert [each.item() for each in loader] == [0, 1, 2, 3]


@feature
def the_world_can_be_made_again():
    global GLOO
    dist.destroy_process_group()
    dist.init_process_group("mpi")
    GLOO = dist.new_group(backend="gloo")
    GLOO_BACKENDS.append(GLOO._get_backend(torch.device("cpu")))
    tensor = own(1)
    dist.all_reduce(tensor)
    dist.all_reduce(tensor, group=GLOO)
    assert tensor.item() == 6


for name in sys.argv[1:] or FEATURES:
    FEATURES[name]()
    dist.barrier()
    if RANK == 0:
        print("pass", name, flush=True)
# gloo's threads take the GIL to free a tensor, which aborts the process once Python is finalizing.
# So they are joined here, by freeing their backends. Those must outlive the groups: torch 2.1 frees
# a group with the GIL held, and would deadlock.
dist.destroy_process_group()
GLOO = None
gc.collect()
GLOO_BACKENDS.clear()
