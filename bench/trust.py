#!/usr/bin/env python3
"""How often `dodai bench` sees a difference that is not there, and one of 10 % that is.

Each run measures an environment, the same again, and a slowed copy. The script prints a table, and
exits with 1 if it misses a target: at most 1 false alarm in 20 runs, the slowdown found in at least
18 of 20, and each run within a fifth of its --seconds.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SPEED = 0.9
# A command whose work the environment decides. Python's own start is not slowed.
LOOP = "import sys; sum(i * i for i in range(round(5e6 / getattr(sys, 'speed', 1))))"

Comparisons = list[dict[str, Any]]


def clone_env(python: str, directory: Path, startup: str, shares_packages: bool) -> Path:
    """An environment with the same interpreter, which runs `startup` first."""
    subprocess.run([python, "-m", "venv", "--without-pip", directory], check=True)
    (site,) = directory.glob("lib/python*/site-packages")
    ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = subprocess.check_output(ask, text=True) if shares_packages else ""
    shutil.copy(HERE / "slowdown.py", site)
    (site / "twin.pth").write_text(f"{packages}{startup}\n")
    return directory


def pair_judge(dodai: Path, answer: dict[str, Any], other: int) -> Comparisons:
    """Has dodai judge the first environment and one other, as if there had been no third."""
    workloads = [
        {**it, "results": [it["results"][0], it["results"][other]]} for it in answer["workloads"]
    ]
    environments = [answer["environments"][0], answer["environments"][other]]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as saved:
        json.dump({**answer, "workloads": workloads, "environments": environments}, saved)
        saved.flush()
        judged = json.loads(subprocess.check_output([dodai, "bench", saved.name, "--json"]))
    comparisons: Comparisons = judged["comparisons"]
    said = ", ".join(f"{it['ratio']:.3f} {it['verdict']}" for it in comparisons)
    print(f"{environments[1]['name']}: {said}", file=sys.stderr, flush=True)
    return comparisons


def measure(command: list[str]) -> dict[str, Any]:
    """Returns bench's answer, with the seconds that it was `waited` for."""
    began = time.monotonic()
    output = subprocess.check_output(command, env={**os.environ, "PYTHONDONTWRITEBYTECODE": ""})
    return {**json.loads(output), "waited": time.monotonic() - began}


def row_print(title: str, same: list[Comparisons], slowed: list[Comparisons]) -> bool:
    """A run is a false alarm if any of its comparisons is, and a find only if all of them are."""
    alarms = sum(any(it["verdict"] != "unclear" for it in run) for run in same)
    finds = sum(all(it["verdict"] == "slower" for it in run) for run in slowed)
    ratio = statistics.median(it["ratio"] for run in slowed for it in run)
    reach = statistics.median(it["interval"][1] / it["ratio"] - 1 for run in same for it in run)
    cells = [f"{alarms} of {len(same)}", f"{finds} of {len(slowed)}", f"{ratio:.3f}"]
    print(f"| {title} | {' | '.join(cells)} | ±{100 * reach:.1f} % |", flush=True)
    return alarms * 20 <= len(same) and finds * 20 >= 18 * len(slowed)


def time_print(answers: list[dict[str, Any]], seconds: int) -> bool:
    waits, loads = [it["waited"] for it in answers], [it["host"]["load"] for it in answers]
    print(
        f"\n--seconds {seconds} took {min(waits):.1f} to {max(waits):.1f} s, "
        f"at a load of {min(loads):.1f} to {max(loads):.1f}."
    )
    return all(abs(wait - seconds) <= seconds / 5 for wait in waits)


def trial(dodai: Path, command: list[str], runs: int, seconds: int) -> bool:
    answers, same, slowed = [], [], []
    for _ in range(runs):
        answers.append(measure(command))
        same.append(pair_judge(dodai, answers[-1], 1))
        slowed.append(pair_judge(dodai, answers[-1], 2))
    is_met = [
        row_print(it["workload"], [[run[i]] for run in same], [[run[i]] for run in slowed])
        for i, it in enumerate(same[0])
    ]
    is_met.append(len(is_met) == 1 or row_print("whole reports", same, slowed))
    return time_print(answers, seconds) and all(is_met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to dodai.")
    parser.add_argument("environment", type=Path, help="one with torch and transformers")
    parser.add_argument("--command", action="store_true", help="time a command, not the workloads")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=120, help="of each run")
    parser.add_argument("--dodai", type=Path, default=HERE.parent / "build/dodai")
    given, options = parser.parse_known_args()
    python = str(given.environment.resolve() / "bin/python")
    startup = f"import sys; sys.speed = {SPEED}" if given.command else "import slowdown"
    if given.command:
        options += ["--", "python", "-c", LOOP]
    print("| Workload | Against itself: called different | 10 % slower: found | Ratio | Interval |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as directory:
        plain = clone_env(python, Path(directory, "plain"), "", not given.command)
        slow_env = clone_env(python, Path(directory, "slow_env"), startup, not given.command)
        words = [given.dodai, "bench", plain, plain, slow_env, "--seconds", given.seconds]
        command = [*map(str, words), "--json", "--quiet", *options]
        return not trial(given.dodai, command, given.runs, given.seconds)


if __name__ == "__main__":
    sys.exit(main())
