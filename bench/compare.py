#!/usr/bin/env python3
"""Times hard cases beside their peers, in alternating runs, and prints a Markdown table.

Needs build/dodai, uv and GNU time. `fix` downloads torch through the configured index. `doctor` and
`imports` examine the environments that are named.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import choosing
import repair

DODAI = str(Path(__file__).resolve().parents[1] / "build/dodai")
PYTHON = f"3.{sys.version_info.minor}"
PLANS = {
    "three frameworks": "torch torchvision tensorflow keras jax flax --gpu H100 --os ubuntu24.04",
    "a conflict": "torch==1.10.0 torchvision --python 3.10 --gpu A100 --os ubuntu20.04",
}
TARGETS = """targets:
  new: {os: rocky9, gpu: H100, driver: 580.65}
  old: {os: ubuntu22.04, gpu: A100, driver: 535.104}
  laptop: {gpu: none}
"""

HEADING = "| dodai | Time | Peer | Time | Ratio | Also |\n" + "| --- " * 6 + "|"
GROWTH_PACKAGES = ["scipy", "pandas", "scikit-learn", "matplotlib", "h5py"]

Trial = Callable[[], float]


@dataclass(frozen=True)
class Case:
    name: str
    peer_name: str
    ours: Trial
    peer: Trial
    rounds: int
    remark: Callable[[], str] = str


def run(command: list[str], directory: Path, status: int = 0) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode != status:
        sys.exit(f"{shlex.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return seconds, done.stdout


def timer(command: list[str], directory: Path, status: int = 0) -> Trial:
    return lambda: run(command, directory, status)[0]


def peak_memory(command: list[str], directory: Path) -> str:
    """Measures with GNU time, since a child of Python would start from Python's own peak."""
    done = subprocess.run(["time", "-f", "%M", *command], cwd=directory, capture_output=True)
    return f"{int(done.stderr.split()[-1]) / 1024:.1f} MB"


def emptied(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    return directory


def plan_case(directory: Path, name: str) -> Case:
    ours, peer = [DODAI, "plan", *PLANS[name].split()], [sys.executable, "-c", "pass"]
    return Case(
        f"`plan`, {name}",
        "`python3 -c pass`",
        timer(ours, directory, status=int("conflict" in name)),
        timer(peer, directory),
        rounds=100,
        remark=lambda: f"{peak_memory(ours, directory)}, the peer {peak_memory(peer, directory)}",
    )


def plan_cases(work: Path) -> Iterator[Case]:
    directory = emptied(work / "plan")
    return (plan_case(directory, name) for name in PLANS)


def choice_cases(work: Path) -> Iterator[Case]:
    directory = emptied(work / "choose")
    ours = [DODAI, "plan", "vllm", "--gpu", "A100", "--driver", "535.104.05", "--python", PYTHON]
    chosen = json.loads(run([*ours, "--json"], directory)[1])["components"]["vllm"]["version"]
    (directory / "chosen.in").write_text(f"vllm=={chosen}")
    peer = ["uv", "pip", "compile", "--quiet", "--python", sys.executable, "chosen.in"]

    def downloads() -> str:
        ahead = choosing.bytes_read_ahead(ours, directory)
        installed = choosing.bytes_installed(peer, directory)
        return f"at first it reads {ahead / 1e6:.0f} MB, {ahead / installed:.1%} of the wheels"

    yield Case(
        "`plan vllm` for driver 535",
        f"`uv pip compile` of vllm {chosen}",
        timer(ours, directory),
        timer(peer, directory),
        rounds=15,
        remark=downloads,
    )


def lock_cases(work: Path) -> Iterator[Case]:
    directory = emptied(work / "lock")
    (directory / "dodai.yaml").write_text(
        f'python: "{PYTHON}"\npackages: [torch, torchvision, transformers, datasets]\n{TARGETS}'
    )
    run([DODAI, "lock"], directory)
    peers = []
    for name, stack in json.loads((directory / "dodai.lock").read_text())["targets"].items():
        torch = stack["components"]["torch"]["version"]
        (directory / f"{name}.in").write_text(
            f"torch=={torch}\ntorchvision\ntransformers\ndatasets"
        )
        options = ["--quiet", "--generate-hashes", "--python", sys.executable]
        peers.append(["uv", "pip", "compile", *options, f"{name}.in"])

    def ours() -> float:
        (directory / "dodai.lock").unlink()
        return run([DODAI, "lock"], directory)[0]

    def peer() -> float:
        return sum(run(command, directory)[0] for command in peers)

    yield Case("`lock`, three targets", "three runs of `uv pip compile`", ours, peer, rounds=9)


def libraries_of(environment: Path) -> list[str]:
    files = [path for path in environment.rglob("*.so*") if re.search(r"\.so[.\d]*$", path.name)]
    return [str(path) for path in files if path.is_file() and not path.is_symlink()]


def doctor_case(environment: Path, *options: str) -> Case:
    ldd = ["ldd", "-r", *libraries_of(environment)]
    ours = [DODAI, "doctor", str(environment), *options]
    frameworks = [
        name
        for name in ("torch", "tensorflow", "jax")
        if any(environment.glob(f"lib/python3*/site-packages/{name}"))
    ]
    imports = [str(environment / "bin/python"), "-c", f"import {', '.join(frameworks) or 'sys'}"]

    def peer() -> float:
        start = time.perf_counter()
        subprocess.run(ldd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        subprocess.run(imports, check=True, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    def remark() -> str:
        # With no cache, no stamp spares it the reading of the source.
        first = ["env", "-u", "HOME", "-u", "XDG_CACHE_HOME", *ours]
        said = f"{len(ldd) - 2} libraries, {peak_heap(ours)} of heap; "
        return f"{said}first run {duration(run(first, environment)[0])}, {peak_heap(first)}"

    def several() -> float:
        return statistics.median(run(ours, environment)[0] for _ in range(9))

    name = f"`doctor`, {shlex.join([environment.name, *options])}"
    return Case(name, "`ldd -r` and the import", several, peer, rounds=5, remark=remark)


def imports_case(environment: Path) -> Case:
    python = str(environment / "bin/python")
    listing = (
        "import smoke_test as it\n"
        "for name in it.distributions(): print(*it.modules_of(name), sep=',')"
    )
    packages = run([python, "-Bc", listing], Path(DODAI).parents[1] / "python")[1].split()

    def peer() -> float:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as work:
            for modules in packages:
                command = [python, "-Bc", f"import {modules}"]
                subprocess.run(command, cwd=work, stdin=subprocess.DEVNULL, capture_output=True)
        return time.perf_counter() - start

    ours = timer([DODAI, "doctor", "--imports", str(environment)], environment)
    name = f"`doctor --imports`, {environment.name}"
    remark = f"{len(packages)} packages"
    return Case(name, "a process for each package", ours, peer, rounds=3, remark=lambda: remark)


def peak_heap(command: list[str]) -> str:
    """Finds the lowest data limit, thread stacks included, that leaves the output unchanged."""
    answer = subprocess.run(command, capture_output=True).stdout
    for megabytes in itertools.count(2, 2):
        limited = ["prlimit", f"--data={megabytes << 20}", *command]
        if subprocess.run(limited, capture_output=True).stdout == answer:
            break
    return f"{megabytes} MB"


def packages_copy(source: Path, directory: Path, copies: int) -> Path:
    """A venv with so many copies of the packages of another, under other names."""
    venv = directory / f"{source.name}-x{copies}"
    (packages,) = source.glob("lib/python3*/site-packages")
    run([str(source / "bin/python"), "-m", "venv", "--without-pip", str(venv)], directory)
    site = venv / packages.relative_to(source)
    for copy in range(copies):
        shutil.copytree(packages, site / f"copy{copy}", ignore=shutil.ignore_patterns("*.pyc"))
        for info in site.glob(f"copy{copy}/*.dist-info"):
            for name, old, new in (
                ("METADATA", "\nName: ", f"\nName: c{copy}"),
                ("RECORD", "\n", f"\ncopy{copy}/"),
            ):
                text = "\n" + (info / name).read_text().strip()
                (info / name).write_text(text.replace(old, new).strip())
            info.rename(site / f"c{copy}{info.name}")
    return venv


def growth_cases(work: Path) -> Iterator[Case]:
    source = work / "packages"
    run(["uv", "venv", "--python", sys.executable, str(source)], work)
    run(["uv", "pip", "install", "--python", str(source), *GROWTH_PACKAGES], work)
    few, many = ([DODAI, "doctor", str(packages_copy(source, work, n))] for n in (1, 10))
    yield Case(
        "`doctor`, ten copies of each package",
        "one copy",
        timer(many, work),
        timer(few, work),
        rounds=30,
        remark=lambda: f"{peak_heap(many)} of heap, the peer {peak_heap(few)}",
    )


def fix_cases(work: Path) -> Iterator[Case]:
    """Both commands start from the same broken environment, in a copy of hard links."""
    directory = emptied(work / "repair")
    venv = repair.broken_venv(directory)
    run(["cp", "-al", "venv", "broken"], directory)
    os.environ["XDG_CACHE_HOME"] = f"{work}/builds"
    shares: list[float] = []

    def restored(command: list[str]) -> tuple[float, str]:
        for stale in (venv, directory / "twice/build"):
            shutil.rmtree(stale, ignore_errors=True)
        run(["cp", "-al", "broken", "venv"], directory)
        return run(command, directory)

    def ours() -> float:
        seconds, output = restored([DODAI, "fix", str(venv), "--yes", "--json"])
        answer = json.loads(output)
        steps = [step for each in answer["repaired"] for step in each["steps"]]
        assert len(steps) == 1 and steps[0].startswith("build twice"), steps
        shares.append(answer["snapshot_seconds"] / seconds)
        return seconds

    ours()
    yield Case(
        "`fix`, the wheel cached",
        "`pip install --force-reinstall --no-cache-dir`",
        ours,
        lambda: restored(repair.reinstall_command(venv))[0],
        rounds=3,
        remark=lambda: f"the snapshot is {statistics.median(shares):.1%} of it",
    )


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def ratio(value: float) -> str:
    return f"{value:.2f}" if value >= 0.1 else f"1/{1 / value:.0f}"


def result(case: Case) -> str:
    case.peer()  # so that neither pays for warming the mirror or the page cache
    times: dict[Trial, list[float]] = {case.ours: [], case.peer: []}
    for number in range(case.rounds):
        for trial in (case.ours, case.peer)[:: -1 if number % 2 else 1]:
            times[trial].append(trial())
    ratios = [ours / peer for ours, peer in zip(*times.values(), strict=True)]
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    ours, peer = (duration(statistics.median(seconds)) for seconds in times.values())
    spread = f"**{ratio(middle)}** ({ratio(low)} to {ratio(high)})"
    return f"| {case.name} | {ours} | {case.peer_name} | {peer} | {spread} | {case.remark()} |"


def main() -> None:
    groups: dict[str, Callable[[Path], Iterator[Case]]] = {
        "plan": plan_cases,
        "choose": choice_cases,
        "lock": lock_cases,
        "doctor": lambda _: (
            doctor_case(path.resolve(), "--gpu", "H100") for path in arguments.environment
        ),
        "imports": lambda _: (imports_case(path.resolve()) for path in arguments.environment),
        "growth": growth_cases,
        "fix": fix_cases,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=groups, action="append")
    parser.add_argument("environment", nargs="*", type=Path, help="healthy ones, for `doctor`")
    arguments = parser.parse_args()
    chosen = arguments.only or groups
    for program in (DODAI, "uv", "time"):
        if not shutil.which(program):
            sys.exit(f"{program} is missing")
    print(HEADING)
    with tempfile.TemporaryDirectory() as work:
        for group in chosen:
            for case in groups[group](Path(work)):
                print(result(case), flush=True)


if __name__ == "__main__":
    main()
