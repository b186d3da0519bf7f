#!/usr/bin/env python3
"""Times `explain` on several kinds of log, beside ripgrep's search for one phrase of each cause.

Prints a table of wall times, and exits with 1 if an ordinary log takes over three times as long.
"""

import argparse
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FAULT = "/usr/include/x.h:1:10: fatal error: Python.h: No such file or directory\n"
PHRASE_SIZE = 30
TARGET = 3
Logs = dict[str, tuple[Callable[[], bytes], int]]  # by name: what makes a block, and the size
SITE = "/opt/conda/envs/train/lib/python3.11/site-packages"
LINES = [
    "[{a}/9000] Building CXX object caffe2/CMakeFiles/torch_cpu.dir/__/aten/native/Op{b}.cpp.o",
    f"/usr/bin/c++ -MMD -MF op{{a}}.o.d -O3 -fPIC -I{SITE}/torch/include -c op{{b}}.cpp -std=c++17",
    "/src/aten/Op{a}.cpp:{b}:17: warning: unused variable 'size' [-Wunused-variable]",
    "  {a} |     const int64_t size = input.size({b});",
    "[rank{c}]: epoch {c} step {a}/9000 loss 0.{b} lr 3.0e-04 tokens/s {b}{a}",
    "node{c}:{a}:{b} [{c}] NCCL INFO Channel 0{c}/0 : {c}[{c}] -> 1[1] via P2P/CUMEM",
    "2026-03-01 10:{c}0:00,{a} - INFO - trainer - saved checkpoint-{b} in 1.{a} s",
    " {c}0%|\033[32m████▍     \033[0m| {a}/9000 [00:{c}1<02:10, {c}.{b}it/s]\r",
    f"Requirement already satisfied: package{{a}}>=1.{{c}} in {SITE} (1.{{b}})",
    "copying src/module{a}/part{b}.py -> build/lib.linux-x86_64-cpython-311/module{a}",
]
KINDS = {
    "pip": [
        "Collecting package{a}>=2.{c} (from -r requirements.txt (line {c}))",
        "  Downloading package{a}-2.{c}.1-cp311-cp311-manylinux_2_28_x86_64.whl.metadata ({b} kB)",
        "     ━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━ {c}.1/{c}.1 MB {a}.4 MB/s eta 0:00:00",
        "  Using cached module{b}-0.{c}.0-py3-none-any.whl ({a} kB)",
        "  Building wheel for package{a} (pyproject.toml): finished with status 'done'",
        "  adding 'package{a}/ops/part{b}.py'",
        "  creating build/bdist.linux-x86_64/wheel/package{a}/include",
        "      Successfully uninstalled package{a}-1.{c}",
        *LINES[-2:],
    ],
    "pip -vv": [
        "  Skipping link: none of the wheel's tags (cp39-cp39-macosx_10_9_universal2) are "
        "compatible: https://index.example/{a}/{b}af063e7c57a51aab7f2aaccd79bb8a694dfae668e8aa79/"
        "package-3.{c}.0-cp39-cp39-macosx_10_9_universal2.whl (requires-python:>=3.7.0)",
        "  Found link https://index.example/{a}/{b}7c57a51a/package-{c}.1.tar.gz, version: {c}.1",
    ],
    "compilers": [
        "[{a}/9000] /usr/local/cuda/bin/nvcc --generate-dependencies-with-compile -Icsrc "
        f"-I{SITE}/torch/include -I/usr/local/cuda/include -c csrc/kernel{{b}}.cu -o kernel{{b}}.o "
        "-D__CUDA_NO_HALF_OPERATORS__ --expt-relaxed-constexpr --compiler-options '-fPIC' -O3 "
        "-gencode arch=compute_90,code=sm_90 -D_GLIBCXX_USE_CXX11_ABI=1 -std=c++17",
        "ptxas info    : Used {c}2 registers, used 1 barriers, {a} bytes smem",
        "ptxas info    : Compiling entry function '_ZN5flash9fwd_kernelILi{a}ELb0EEvv' for 'sm_90'",
        "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads",
        f"In file included from {SITE}/torch/include/ATen/Op{{a}}.h:{{b}},",
        "csrc/op{a}.cpp: In function ‘at::Tensor run{b}(const at::Tensor&)’:",
        "csrc/op{a}.cpp:{b}:9: note: declared here",
        "      |                   ^~~~~~~~~~~~",
        *LINES[:4],
    ],
    "tqdm": [
        "Epoch {c}:  {c}4%|████████████▍                     | {a}/9000 "
        "[00:{c}1<02:10, {c}.{c}1it/s, loss=0.{b}]\r",
        "model-0000{c}.safetensors:  {c}1%|██████▏   | {a}M/9.98G [01:{c}2<00:47, {c}2.3MB/s]"
        "\033[A\r",
        LINES[7],
    ],
    "short lines": ["step {a} loss 0.{b}"],
    "Chinese": ["2026-03-01 第{a}轮 训练损失 0.{b} 学习率 正在保存模型到目录"],
    "JSON lines": [
        '{{"time": "2026-03-01T10:{c}0:00.{a}Z", "level": "info", "logger": "trainer", '
        '"message": "step done", "step": {a}, "loss": 0.{b}, "grad_norm": 1.{a}, "rank": {c}}}',
        '{{"event": "eval", "epoch": {c}, "accuracy": [0.{a}, 0.{b}], "path": "/ckpt/{a}"}}',
    ],
    "Docker's JSON": [
        '{{"log":"[rank{c}]: epoch {c} step {a}/9000 loss 0.{b} lr 3.0e-04 tokens/s {b}{a}\\n",'
        '"stream":"stdout","time":"2026-03-01T10:{c}0:00.{a}{b}Z"}}',
    ],
    "Slurm and torchrun": [
        "{c}: [default{c}]:[rank{c}]: iteration {a}/ 9000 | consumed samples: {b} | elapsed time "
        "per iteration (ms): {b}.1 | lm loss: 2.{a}E+00 | number of nan iterations: 0 |",
        "{c}: [default{c}]:[2026-03-01 10:{c}0:00,{a}] [INFO] [logging.py:96:log_dist] step={a}",
        "{c}: [rank{c}]:W0301 10:{c}0:00.{a} {b} torch/_dynamo/utils.py:{a}] [0/{c}] recompiling",
        "{c}: step {a} loss 0.{b}",
    ],
    "NCCL_DEBUG=INFO": [
        "gpu-{c}:{a}:{b} [{c}] NCCL INFO " + message
        for message in (
            "Channel 0{c}/0 : {c}[{c}] -> 9[1] [send] via NET/IB/{c}/GDRDMA",
            "Trees [0] 1/-1/-1->{c}->-1 [1] 2/-1/-1->{c}->7 [2] 3/8/-1->{c}->-1",
            "AllReduce: opCount {a} sendbuff 0x7f{b}000 recvbuff 0x7f{b}000 count {a} datatype 7 "
            "op 0 root 0 comm 0x55d{b} [nranks=16] stream 0x55e{a}",
            "NET/IB : Using [0]mlx5_{c}:1/IB [RO]; OOB eth0:10.0.0.{c}<0>",
            "Connected all rings",
            "comm 0x55d{b} rank {c} nranks 16 cudaDev {c} busId {a} - Init COMPLETE",
        )
    ],
}


def lines_block(lines: list[str]) -> bytes:
    """A progress bar ends in a carriage return alone."""
    draw = random.Random(1).randrange
    drawn = (
        lines[draw(len(lines))].format(a=draw(9000), b=draw(9000), c=draw(8))
        for _ in range(100_000)
    )
    return "".join(line if line.endswith("\r") else f"{line}\n" for line in drawn).encode()


def usual_block() -> bytes:
    """What builds and training runs print while all is well."""
    return lines_block(LINES)


def failures_block() -> bytes:
    """Nothing but failures: the tests' logs, one after another."""
    return b"\n".join(path.read_bytes() for path in sorted(ROOT.glob("tests/logs/*/*.log")))


def one_line_block() -> bytes:
    return re.sub(rb"[\r\n]", b" ", usual_block())


def log_write(path: Path, block: bytes, size: int) -> Path:
    with open(path, "wb") as log:
        while log.tell() < size:
            log.write(block[: size - log.tell()])
        log.write(f"\n{FAULT}".encode())
    return path


def phrases() -> list[str]:
    """For each cause that shows in logs, how the line of its example ends."""
    examples = (
        re.search(r"^example: (.*)", path.read_text(), re.MULTILINE)
        for path in sorted(ROOT.glob("data/causes/*.txt"))
    )
    return [example[1][-PHRASE_SIZE:] for example in examples if example]


def seconds_of(command: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, shell=True, stdout=subprocess.DEVNULL)
    if done.returncode not in (0, 1):
        sys.exit(f"{command} ended with {done.returncode}")
    return time.perf_counter() - start


def row_print(title: str, ours: str, peer: str, rounds: int) -> float:
    pairs = [(seconds_of(ours), seconds_of(peer)) for _ in range(rounds)]
    times = [f"{1000 * statistics.median(side):.0f} ms" for side in zip(*pairs, strict=True)]
    low, ratio, high = statistics.quantiles((one / other for one, other in pairs), n=4)
    print(f"| {title} | {' | '.join(times)} | **{ratio:.2f}** ({low:.2f} to {high:.2f}) |")
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100, help="of the long logs, in MB")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--dodai", type=Path, default=ROOT / "build/dodai")
    given = parser.parse_args()
    size = given.size * 10**6
    ordinary: Logs = {
        **{name: (partial(lines_block, lines), size) for name, lines in KINDS.items()},
        "mixed": (usual_block, size),
        "mixed, from a pipe": (usual_block, size),
        "mixed, 1 MB": (usual_block, 10**6),
        "mixed, 10 kB": (usual_block, 10**4),
    }
    others: Logs = {
        "one line": (one_line_block, size),
        "only numbers": (partial(lines_block, ["0.{a}"]), size),
        "only failures": (failures_block, size),
    }
    print("| Log | `explain` | `rg -c -F` | Ratio |\n| --- | --- | --- | --- |")
    ratios = {}
    with tempfile.TemporaryDirectory() as directory:
        wanted = Path(directory, "phrases")
        wanted.write_text("".join(f"{phrase}\n" for phrase in phrases()))
        ours = shlex.join([str(given.dodai), "explain"])
        peer = shlex.join(["rg", "--no-config", "-a", "-c", "-F", "-f", str(wanted)])
        for name, (block, length) in {**ordinary, **others}.items():
            log = shlex.quote(str(log_write(Path(directory, "a.log"), block(), length)))
            form = "cat {1} | {0}" if "pipe" in name else "exec {0} {1}"
            rounds = given.rounds * (1 if length == size else 5)
            ratios[name] = row_print(name, form.format(ours, log), form.format(peer, log), rounds)
    return any(ratios[name] > TARGET for name in ordinary)


if __name__ == "__main__":
    sys.exit(main())
