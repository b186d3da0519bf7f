#!/usr/bin/env python3
"""Times each command as a user waits for it, beside its nearest peer, and prints a Markdown table.

A cell has dodai's time and its ratio to the peer's, on a small or a large stack, warm or cold.
Needs build/dodai, uv and mpirun, and downloads torch through the configured index.
"""

import argparse
import itertools
import json
import os
import shlex
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compare import DODAI, PYTHON, duration, emptied, libraries_of, ratio, run

STACKS = {"small": ["numpy", "requests"], "large": ["torch", "torchvision", "numpy"]}
DEPENDENCIES = {"small": "idna", "large": "jinja2"}  # for `fix` to put back
STATES = ["warm", "cold"]
MOST_ROUNDS = 101

Command = list[str]


def evict(places: list[Path]) -> None:
    """Drops the files from the page cache. Directories and inodes stay cached."""
    files = [str(place) for place in places if place.is_file()]
    for place in places:
        files += (f"{parent}/{name}" for parent, _, names in os.walk(place) for name in names)
    for path in files:
        if not os.path.islink(path):
            with open(path, "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True)
class Side:
    """What one side of a row runs in turn, and what must be done before each round."""

    directory: Path
    commands: list[Command]
    prepare: Callable[[], object] = lambda: None

    def seconds(self, cold: list[Path]) -> float:
        self.prepare()
        os.sync()
        evict(cold)
        return sum(run(command, self.directory)[0] for command in self.commands)


Sides = tuple[Side, Side]


def dodai(*arguments: str) -> Command:
    return [DODAI, *arguments]


def uv_install(*packages: str) -> Command:
    return ["uv", "pip", "install", "--python", ".venv", *packages]


class Stack:
    """One stack in a project of dodai's and in one of uv's."""

    def __init__(self, name: str, work: Path) -> None:
        self.name, self.packages = name, STACKS[name]
        self.ours, self.peer, self.spare = (work / f"{name}-{n}" for n in ("dodai", "uv", "spare"))
        self.trash = work / "trash"
        self.trash.mkdir(parents=True, exist_ok=True)
        self.request = [*self.packages, "--python", PYTHON]
        self.imports = [".venv/bin/python", "-c", f"import {', '.join(self.packages)}"]
        plan = json.loads(run(dodai("plan", *self.request, "--json"), self.trash)[1])
        wheels = next(step for step in plan["steps"] if step["kind"] == "install-wheels")
        self.wheels = [*wheels["items"], *(f"--find-links={page}" for page in wheels["links"])]
        for directory in self.ours, self.peer:
            directory.mkdir(exist_ok=True)
        (self.peer / "wanted.txt").write_text("\n".join(self.wheels))
        (self.peer / "pyproject.toml").write_text(
            f'[project]\nname = "peer"\nversion = "0"\nrequires-python = "=={PYTHON}.*"\n'
            f"dependencies = {json.dumps(wheels['items'])}\n"
            f"[tool.uv]\nfind-links = {json.dumps(wheels['links'])}\n"
        )
        if not (self.ours / ".venv").exists():
            run(dodai("up", *self.request), self.ours)
        run(["uv", "sync", "--python", sys.executable], self.peer)
        run(self.imports, self.peer)

    def files(self) -> list[Path]:
        """uv's cache has the same files as the environments."""
        return [self.ours, self.peer, self.spare, Path(DODAI), Path(str(shutil.which("uv")))]

    def discard(self, directory: Path) -> None:
        """Removing an environment would take longer than most rounds."""
        directory.rename(tempfile.mkdtemp(dir=self.trash))

    def renew_spare(self) -> Path:
        if self.spare.exists():
            self.discard(self.spare)
        self.spare.mkdir()
        return self.spare

    def reset(self) -> None:
        """Leaves only the first generation, in which `up` has nothing to do."""
        run(dodai("rollback", "1"), self.ours)
        for generation in self.ours.glob(".dodai/gen/*"):
            if generation.name != "1":
                self.discard(generation)
        run(dodai("up"), self.ours)

    def add(self) -> None:
        self.reset()
        run(dodai("add", "six"), self.ours)

    def afresh(self, *commands: Command) -> Side:
        return Side(self.spare, list(commands), self.renew_spare)

    def downloading(self, *commands: Command) -> Side:
        return Side(self.spare, list(commands), lambda: emptied(self.spare))

    def new_venv(self, *more: str) -> list[Command]:
        return [["uv", "venv", "--python", sys.executable], uv_install(*self.wheels, *more)]

    def beside(self, ours: Command, *peer: Command) -> Sides:
        """For commands that change nothing. There are two generations."""
        if (self.ours / ".venv").resolve().name != "2":
            self.add()
        return Side(self.ours, [ours]), Side(self.ours, list(peer))

    def beside_uv(self, ours: Command, peer: Command) -> Sides:
        return self.beside(ours)[0], Side(self.peer, [peer])

    def compile(self, *options: str) -> Side:
        wanted = str(self.peer / "wanted.txt")
        return self.afresh(["uv", "pip", "compile", "--python", sys.executable, *options, wanted])


def host(stack: Stack) -> Sides:
    names = "gcc", "g++", "clang", "mpirun", "nvcc", "nvidia-smi", sys.executable
    tools = ([name, "--version"] for name in names if shutil.which(name))
    return stack.beside(dodai("host"), *tools)


def plan(stack: Stack) -> Sides:
    return stack.afresh(dodai("plan", *stack.request)), stack.compile()


def lock(stack: Stack) -> Sides:
    return stack.afresh(dodai("lock", *stack.request)), stack.compile("--generate-hashes")


def up_first(stack: Stack) -> Sides:
    return stack.afresh(dodai("up", *stack.request)), stack.afresh(*stack.new_venv(), stack.imports)


def up_uncached(stack: Stack) -> Sides:
    uncached = ["env", f"XDG_CACHE_HOME={stack.spare}/.cache", f"UV_CACHE_DIR={stack.spare}/.uv"]
    ours, peer = (
        stack.downloading(*([*uncached, *command] for command in side.commands))
        for side in up_first(stack)
    )
    return ours, peer


def up_idle(stack: Stack) -> Sides:
    return stack.beside_uv(dodai("up"), ["uv", "sync"])


def add(stack: Stack) -> Sides:
    ours = Side(stack.ours, [dodai("add", "six")], stack.reset)
    return ours, stack.afresh(*stack.new_venv("six"))


def import_after_add(stack: Stack) -> Sides:
    return Side(stack.ours, [stack.imports], stack.add), Side(stack.peer, [stack.imports])


def remove(stack: Stack) -> Sides:
    return Side(stack.ours, [dodai("remove", "six")], stack.add), stack.afresh(*stack.new_venv())


def rollback(stack: Stack) -> Sides:
    peer = Side(stack.peer, [["uv", "sync"]], lambda: run(uv_install("six"), stack.peer))
    return Side(stack.ours, [dodai("rollback")], stack.add), peer


def listing(stack: Stack) -> Sides:
    lists = (["uv", "pip", "list", "--python", f".dodai/gen/{number}"] for number in (1, 2))
    return stack.beside(dodai("list"), *lists)


def gc_dry(stack: Stack) -> Sides:
    return stack.beside(dodai("gc", "-n"), ["du", "-s", ".dodai/gen/1"])


def gc(stack: Stack) -> Sides:
    def take_back() -> None:
        stack.add()
        run(dodai("rollback"), stack.ours)

    def copy() -> None:
        run(["cp", "-al", f"{stack.ours}/.dodai/gen/1", "old"], stack.renew_spare())

    return (
        Side(stack.ours, [dodai("gc", "--yes")], take_back),
        Side(stack.spare, [["rm", "-r", "old"]], copy),
    )


def run_alone(stack: Stack) -> Sides:
    return stack.beside_uv(dodai("run", "--", "true"), ["uv", "run", "--no-sync", "true"])


def run_ranks(stack: Stack) -> Sides:
    torchrun = [".venv/bin/torchrun", "--standalone", "--nproc-per-node=2", "--no-python"]
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
    launcher = torchrun if "torch" in stack.packages else mpirun
    return stack.beside(dodai("run", "-np", "2", "--", "true"), [*launcher, "true"])


def shell(stack: Stack) -> Sides:
    ours = ["env", "SHELL=bash", *dodai("shell")]
    return stack.beside(ours, ["bash", "-c", ". .venv/bin/activate && bash"])


def doctor(stack: Stack) -> Sides:
    ldd = ["sh", "-c", f"ldd -r {shlex.join(libraries_of(stack.peer / '.venv'))} || true"]
    ours = stack.beside(dodai("doctor", "--gpu", "H100"))[0]
    return ours, Side(stack.peer, [ldd, stack.imports])


def fix(stack: Stack) -> Sides:
    missing = DEPENDENCIES[stack.name]

    def damage() -> None:
        run(["uv", "pip", "uninstall", "--python", ".venv", missing], stack.peer)

    check = ["uv", "pip", "check", "--python", ".venv"]
    return (
        Side(stack.peer, [dodai("fix", ".venv", "--yes")], damage),
        Side(stack.peer, [uv_install(missing), check, stack.imports], damage),
    )


def verify(stack: Stack) -> Sides:
    return stack.beside(dodai("verify"), stack.imports)


def diff(stack: Stack) -> Sides:
    freezes = (f"<(uv pip freeze --python .dodai/gen/{number})" for number in (1, 2))
    return stack.beside(dodai("diff"), ["bash", "-c", f"! diff {' '.join(freezes)}"])


def export(stack: Stack) -> Sides:
    return stack.beside_uv(dodai("export", "requirements"), ["uv", "export", "--frozen"])


def bundle(stack: Stack) -> Sides:
    run(dodai("export", "requirements", "-o", "locked.txt"), stack.ours)
    pip = [f"{stack.ours}/.venv/bin/pip", "download", "--no-deps", "-r", f"{stack.ours}/locked.txt"]
    ours = dodai("bundle", "-o", f"{stack.spare}/stack.tar")
    return (
        Side(stack.ours, [ours], lambda: emptied(stack.spare)),
        stack.downloading([*pip, "-d", "wheels"], ["tar", "cf", "stack.tar", "wheels"]),
    )


@dataclass(frozen=True)
class Row:
    title: str
    peer: str
    sides: Callable[[Stack], Sides]
    downloads: bool = False  # it reads nothing that the page cache could hold


NEW_VENV = "`uv pip install` of all into a new venv"
ROWS = {
    "host": Row("`host`", "`--version` of the tools that it finds", host),
    "plan": Row("`plan`", "`uv pip compile`", plan),
    "lock": Row("`lock`", "`uv pip compile` with hashes", lock),
    "download": Row("`up`, empty cache", f"{NEW_VENV}, and the import", up_uncached, True),
    "up": Row("`up`, full cache", "the same", up_first),
    "idle": Row("`up`, nothing to do", "`uv sync`", up_idle),
    "add": Row("`add six`", NEW_VENV, add),
    "remove": Row("`remove six`", "the same", remove),
    "import": Row("the first import after `add`", "a later import", import_after_add),
    "rollback": Row("`rollback` of that", "`uv sync`, which removes six", rollback),
    "list": Row("`list`", "`uv pip list` of each generation", listing),
    "gc-n": Row("`gc -n`", "`du -s` of the old generation", gc_dry),
    "gc": Row("`gc`", "`rm -r` of it", gc),
    "run": Row("`run -- true`", "`uv run --no-sync`", run_alone),
    "ranks": Row("`run -np 2 -- true`", "mpirun, or torchrun with torch", run_ranks),
    "shell": Row("`shell`", "`activate`, and bash", shell),
    "doctor": Row("`doctor`", "`ldd -r` and the import", doctor),
    "fix": Row("`fix` of a missing package", "`uv pip install`, `check` and the import", fix),
    "verify": Row("`verify`", "the import", verify),
    "diff": Row("`diff`", "diff of two `uv pip freeze`", diff),
    "export": Row("`export requirements`", "`uv export`", export),
    "bundle": Row("`bundle`", "`pip download` and tar", bundle, True),
}


def cell(sides: Sides, cold: list[Path], least_rounds: int, seconds: float) -> str:
    """The two sides take turns, and swap their order in each round."""
    rounds: list[list[float]] = []
    end = time.monotonic() + seconds
    while len(rounds) < least_rounds or (time.monotonic() < end and len(rounds) < MOST_ROUNDS):
        order = -1 if len(rounds) % 2 else 1
        rounds.append([side.seconds(cold) for side in sides[::order]][::order])
    middle = statistics.median(ours / peer for ours, peer in rounds)
    return f"{duration(statistics.median(ours for ours, _ in rounds))}, **{ratio(middle)}**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ROWS, nargs="+", default=list(ROWS))
    parser.add_argument("--stack", choices=STACKS, nargs="+", default=list(STACKS))
    parser.add_argument("--state", choices=STATES, nargs="+", default=STATES)
    parser.add_argument("--rounds", type=int, default=1, help="the fewest for a cell")
    parser.add_argument("--seconds", type=float, default=10, help="to fill with further rounds")
    parser.add_argument("--work", help="a directory that keeps the stacks for the next run")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each import would compile torch again
    rows = [ROWS[name] for name in arguments.only]
    cells: dict[tuple[Row, str, str], str] = {}
    with tempfile.TemporaryDirectory() as temporary:
        stacks = [
            Stack(name, Path(arguments.work or temporary).resolve()) for name in arguments.stack
        ]
        for state, stack, row in itertools.product(arguments.state, stacks, rows):
            if state == "cold" and row.downloads:
                continue
            cold = stack.files() if state == "cold" else []
            text = cell(row.sides(stack), cold, arguments.rounds, arguments.seconds)
            cells[row, stack.name, state] = text
            print(row.title, stack.name, state, text, sep="\t", file=sys.stderr)
    columns = list(itertools.product(arguments.stack, arguments.state))
    table = [["Command", "Peer", *(f"{name.title()}, {state}" for name, state in columns)]]
    table.append(["---"] * len(table[0]))
    table += ([row.title, row.peer, *(cells.get((row, *it), "") for it in columns)] for row in rows)
    for line in table:
        print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main()
