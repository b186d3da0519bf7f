"""oracle.py FIRST:LAST [DEVICE]: one random collective for each seed, over MPI and over gloo.

Every rank can draw every rank's data, so arithmetic gives the answer too. That covers what gloo
cannot do. Floats are small multiples of a half, whose sums and products are exact in any order.
"""

import functools
import os
import random
import sys
import warnings

import torch
import torch.distributed as dist

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
DTYPES = [*FLOATS, *INTEGERS, torch.bool, torch.complex64]
GLOO_DTYPES = {*FLOATS, *INTEGERS} - {torch.int16}
if torch.__version__.startswith("2.1."):
    GLOO_DTYPES.remove(torch.bfloat16)
LARGE_EVERY = int(os.environ.get("DODAI_LARGE_EVERY", "49"))
COMBINE = {
    "SUM": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


class Case:
    """What all ranks draw alike."""

    def __init__(self, seed, size, is_large):
        self.seed, self.size = seed, size
        self.random = draw = random.Random(seed)
        self.dtype = draw.choice(DTYPES)
        lengths = [0, 1, 1, 2, 3, 5, 7, 16, 33]
        self.shape = [draw.choice(lengths) for _ in range(draw.randrange(4))]
        if draw.random() < 0.05:
            self.shape = [draw.randrange(20_000, 200_000)]
        if is_large:  # several parts of each piece
            self.shape = [draw.randrange(3 << 20, 7 << 20) // self.dtype.itemsize]
        self.root = draw.randrange(size)
        self.is_uneven = draw.random() < 0.4
        self.operation = draw.choice(self.operations())

    def operations(self):
        if self.dtype.is_complex:
            return ["SUM", "AVG"]
        if self.dtype.is_floating_point:
            return ["SUM", "PRODUCT", "MIN", "MAX", "AVG"]
        return [*COMBINE, *(["AVG"] if self.dtype != torch.bool else [])]

    def data(self, source, target=0, shape=None):
        generator = torch.Generator().manual_seed(hash((self.seed, source, target)) % 2**31)
        shape = self.shape if shape is None else shape
        if self.dtype in INTEGERS:
            return torch.randint(-(2**62), 2**62, shape, generator=generator).to(self.dtype)
        halves = torch.randint(-4, 5, (2, *shape), generator=generator) / 2
        if self.dtype == torch.bool:
            return halves[0] > -1
        return torch.complex(*halves) if self.dtype.is_complex else halves[0].to(self.dtype)

    def rows(self, source, target):
        """The shape of a piece, which in an uneven case depends on its two ends."""
        rows = (self.seed + 3 * source + 5 * target) % 4 if self.is_uneven else 2
        return [rows, *self.shape]

    def reduced(self, tensors):
        if self.operation != "AVG":
            return functools.reduce(COMBINE[self.operation], tensors)
        if self.dtype in INTEGERS:
            return self.exact_mean(list(tensors))
        total = functools.reduce(torch.add, tensors)
        if self.dtype.is_complex:  # complex division rounds twice
            return torch.complex(total.real / self.size, total.imag / self.size)
        return total / self.size

    def exact_mean(self, tensors):
        """Of the quotients and the remainders apart, so that nothing overflows."""
        rest = sum(tensor.long() % self.size for tensor in tensors)
        floor = sum(tensor.long() // self.size for tensor in tensors) + rest // self.size
        return (floor + ((floor < 0) & (rest % self.size != 0))).to(self.dtype)


class Call:
    """One rank's part in a case, on one backend. Each rank lays out its tensors in its own way."""

    def __init__(self, case, group, device):
        self.case, self.group, self.device = case, group, device
        self.rank, self.ranks = dist.get_rank(group), range(case.size)
        self.root = dist.get_process_group_ranks(group)[case.root]
        self.op = getattr(dist.ReduceOp, case.operation)
        self.is_gloo = dist.get_backend(group) == "gloo"
        self.random = random.Random(f"{case.seed} {self.rank}")
        self.inputs = []

    def place(self, tensor):
        layouts = ["plain", "strided", "turned", "lazy"]
        layout = "plain" if self.is_gloo else self.random.choice(layouts)
        tensor = tensor.to(self.device, copy=True)
        if layout == "lazy" and tensor.is_complex():
            return tensor.conj_physical().conj()
        if layout == "lazy" and tensor.is_floating_point():
            return torch._neg_view(-tensor)
        if layout == "strided":
            return torch.stack([tensor, tensor], dim=-1)[..., 1]
        return (
            tensor.transpose(0, -1).contiguous().transpose(0, -1) if layout == "turned" else tensor
        )

    def given(self, tensor):
        self.inputs.append((self.place(tensor), tensor))
        return self.inputs[-1][0]

    def room(self, tensor):
        return self.place(torch.ones_like(tensor))

    def run(self, collective, *arguments, **options):
        manner = "blocking" if self.is_gloo else self.random.choice(["blocking", "wait", "future"])
        work = collective(*arguments, **options, group=self.group, async_op=manner != "blocking")
        if manner != "blocking":
            (work.get_future() if manner == "future" else work).wait()
            assert work.is_completed()

    def all_reduce(self):
        tensor = self.place(self.case.data(self.rank))
        self.run(dist.all_reduce, tensor, self.op)
        return [tensor], [self.case.reduced(map(self.case.data, self.ranks))]

    def reduce(self):
        is_root = self.rank == self.case.root
        tensor = (self.place if is_root or self.is_gloo else self.given)(self.case.data(self.rank))
        self.run(dist.reduce, tensor, self.root, self.op)
        return [tensor] * is_root, [self.case.reduced(map(self.case.data, self.ranks))] * is_root

    def broadcast(self):
        tensor = self.place(self.case.data(self.rank))
        self.run(dist.broadcast, tensor, self.root)
        return [tensor], [self.case.data(self.case.root)]

    def all_gather(self):
        wanted = [self.case.data(rank, 0, self.case.rows(rank, 0)) for rank in self.ranks]
        outputs = list(map(self.room, wanted))
        self.run(dist.all_gather, outputs, self.given(wanted[self.rank]))
        return outputs, wanted

    def all_gather_into_tensor(self):
        parts = [self.case.data(rank, 0, [2, *self.case.shape]) for rank in self.ranks]
        output = self.room(torch.cat(parts))
        self.run(dist.all_gather_into_tensor, output, self.given(parts[self.rank]))
        return [output], [torch.cat(parts)]

    def gather(self):
        wanted = list(map(self.case.data, self.ranks)) if self.rank == self.case.root else []
        outputs = list(map(self.room, wanted))
        self.run(dist.gather, self.given(self.case.data(self.rank)), outputs, self.root)
        return outputs, wanted

    def scatter(self):
        parts = list(map(self.case.data, self.ranks))
        inputs = list(map(self.given, parts)) if self.rank == self.case.root else None
        output = self.room(parts[self.rank])
        self.run(dist.scatter, output, inputs, self.root)
        return [output], [parts[self.rank]]

    def reduce_scatter(self):
        def piece(source, target):
            return self.case.data(source, target, self.case.rows(0, target))

        wanted = self.case.reduced(piece(rank, self.rank) for rank in self.ranks)
        output = self.room(wanted)
        inputs = [self.given(piece(self.rank, rank)) for rank in self.ranks]
        self.run(dist.reduce_scatter, output, inputs, self.op)
        return [output], [wanted]

    def reduce_scatter_tensor(self):
        wholes = [
            self.case.data(rank, 0, [self.case.size, *self.case.shape]) for rank in self.ranks
        ]
        wanted = self.case.reduced(wholes)[self.rank]
        output = self.room(wanted)
        self.run(dist.reduce_scatter_tensor, output, self.given(wholes[self.rank]), self.op)
        return [output], [wanted]

    def pieces(self):
        def piece(source, target):
            return self.case.data(source, target, self.case.rows(source, target))

        sent = [piece(self.rank, rank) for rank in self.ranks]
        return sent, [piece(rank, self.rank) for rank in self.ranks]

    def all_to_all(self):
        sent, wanted = self.pieces()
        outputs = list(map(self.room, wanted))
        self.run(dist.all_to_all, outputs, list(map(self.given, sent)))
        return outputs, wanted

    def all_to_all_single(self):
        sent, wanted = self.pieces()
        output = self.room(torch.cat(wanted))
        sizes = [list(map(len, side)) if self.case.is_uneven else None for side in (wanted, sent)]
        self.run(dist.all_to_all_single, output, self.given(torch.cat(sent)), *sizes)
        return [output], [torch.cat(wanted)]

    def ring(self):
        members = dist.get_process_group_ranks(self.group)
        before, after = (self.rank - 1) % len(members), (self.rank + 1) % len(members)
        wanted = self.case.data(before)
        output, tag = self.room(wanted), self.case.seed % 30_000
        tensor = self.given(self.case.data(self.rank))
        sending = dist.isend(tensor, members[after], self.group, tag)
        source = None if self.case.is_uneven else members[before]
        assert dist.recv(output, source, self.group, tag) == members[before]
        sending.wait()
        return [output], [wanted]


# For each collective, whether gloo can do the case in every release of torch.
GLOO_CAN = {
    Call.all_reduce: lambda case: case.operation != "AVG",
    Call.reduce: lambda case: case.operation != "AVG",
    Call.broadcast: lambda case: True,
    Call.all_gather: lambda case: not case.is_uneven,
    Call.all_gather_into_tensor: lambda case: False,
    Call.gather: lambda case: True,
    Call.scatter: lambda case: True,
    Call.reduce_scatter: lambda case: False,
    Call.reduce_scatter_tensor: lambda case: False,
    Call.all_to_all: lambda case: False,
    Call.all_to_all_single: lambda case: True,
    Call.ring: lambda case: True,
}


def same(got, wanted):
    torch.testing.assert_close([each.cpu() for each in got], wanted, rtol=0, atol=0)


def main(seeds, device="cpu"):
    warnings.simplefilter("ignore", FutureWarning)
    dist.init_process_group("mpi")
    world = dist.get_world_size()
    pairs = [(dist.group.WORLD, dist.new_group(backend="gloo"))]
    if world > 2:
        ranks = range(1, world)
        pairs.append((dist.new_group(ranks), dist.new_group(ranks, backend="gloo")))
    by_gloo = 0
    for seed in range(*map(int, seeds.split(":"))):
        ours, gloo = pairs[seed % len(pairs)]
        if dist.get_rank(ours) < 0:
            continue
        case = Case(seed, dist.get_world_size(ours), seed % LARGE_EVERY == 0)
        collective = case.random.choice(list(GLOO_CAN))
        if collective is Call.ring and case.size == 1:
            continue
        try:
            call = Call(case, ours, device)
            got, wanted = collective(call)
            same(got, wanted)
            same([now for now, _ in call.inputs], [before for _, before in call.inputs])
            has_data = 0 not in case.shape
            if case.dtype in GLOO_DTYPES and has_data and GLOO_CAN[collective](case):
                same(got, collective(Call(case, gloo, "cpu"))[0])
                by_gloo += 1
        except Exception as error:
            facts = collective.__name__, case.dtype, case.shape, case.operation
            raise AssertionError(f"seed {seed}: {facts}") from error
    dist.barrier()
    if dist.get_rank() == world - 1:
        print(f"agreed, {by_gloo} times with gloo")
    return [gloo._get_backend(torch.device("cpu")) for _, gloo in pairs if dist.get_rank(gloo) >= 0]


gloo_backends = main(*sys.argv[1:])
# This joins the threads of gloo before Python finalizes; the end of features.py says why.
dist.destroy_process_group()
gloo_backends.clear()
