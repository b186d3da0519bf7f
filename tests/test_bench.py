"""`bench`'s own workloads, on a fake torch whose clock is exact."""

import ast
import itertools
import signal
from pathlib import Path

import pytest

from support.comparison import causes, results, verdicts, with_fake_torch
from support.runner import ROOT, wait_until
from support.venv import Venv

BRIEF = ["--rounds", "2", "--seconds", "1"]
APEX = """
import contextlib
_amp_state = None
def initialize(model, optimizer, **options): return model, optimizer
def scale_loss(loss, optimizer): return contextlib.nullcontext(loss)
"""


def bench(dodai, workloads="cnn-train,matmul", *more, **options):
    words = ["bench", "a", "b", "--workload", workloads, *BRIEF, "--json"]
    return dodai(*words, *(more or ["--precision", "fp32"]), **options).json


def steps(dodai):
    return [tuple(line.split()) for line in dodai.read("journal").splitlines()]


@pytest.mark.parametrize("device", [{}, {"capability": (9, 0)}], ids=["cpu", "gpu"])
def test_warm_environments_take_turns_in_new_processes(dodai, device):
    with_fake_torch(dodai, "a", seconds=0.1, **device)
    with_fake_torch(dodai, "b", seconds=0.125, **device)
    answer = bench(dodai, "cnn-train")
    assert verdicts(answer) == {"cnn train fp32": (0.8, "slower")}
    first, second = results(answer)["cnn train fp32"]
    assert (first["value"], second["value"]) == pytest.approx((80, 64))
    assert (first["peak_bytes"] == 123_000_000) == bool(device) and first["peak_bytes"] > 1e6
    assert ("224x224" in first["about"]) == bool(device)
    turns = [step for step, _ in itertools.groupby(steps(dodai))]
    by_last_turn = reversed(dict.fromkeys(reversed(turns)))
    assert [name for name, _ in by_last_turn] == ["a", "b", "b", "a"]
    assert len(turns) >= 16 and not answer["findings"]


@pytest.mark.parametrize(("opened", "imports"), [("dev/null0", 1), ("dev/nvidiactl", 2)])
def test_torch_is_imported_once_unless_that_starts_cuda(dodai, opened, imports):
    dodai.write(opened, "")
    code = f"held = open({opened!r}); open('imports', 'a').write('x')"
    with_fake_torch(dodai, "a", capability=(9, 0), on_import=code)
    with_fake_torch(dodai, "b", capability=(9, 0))
    assert verdicts(bench(dodai, "matmul")) == {"matmul fp32": (1, "unclear")}
    assert len(dodai.read("imports")) == imports and len(set(steps(dodai))) == 4


@pytest.mark.parametrize(("gate", "rounds"), [([], 2), (["--max-slowdown", "5"], 5)])
def test_too_little_time_is_said_before_the_first_round(dodai, gate, rounds):
    with_fake_torch(dodai, "a", on_import="time.sleep(1.2)")
    words = ["--workload", "matmul", "--precision", "fp32", "--seconds", "1", "--json"]
    run = dodai("bench", "a", "a", *words, *gate)
    assert [len(it["rounds"]) for it in results(run.json)["matmul fp32"]] == [rounds] * 2
    assert f"1 s cannot hold the start and the {rounds} rounds" in run.err
    assert "they take more than" in run.err and run.json["runs"][0]["seconds"] > 1.2


def test_what_the_luck_of_a_process_could_cause_is_no_clear_difference(dodai):
    with_fake_torch(dodai, "a", seconds=0.1)
    with_fake_torch(dodai, "b", seconds=0.101)
    assert verdicts(bench(dodai, "matmul")) == {"matmul fp32": (0.99, "unclear")}


def test_what_cannot_run_is_skipped_with_its_reason(dodai):
    old = with_fake_torch(dodai, "a", capability=(7, 0), lacks=["autocast"])
    old.write("apex/amp.py", APEX)
    with_fake_torch(dodai, "b", capability=(7, 0)).write("apex/__init__.py")
    answer = bench(dodai, "cnn-train,bert-eval", "--precision", "amp,apex")
    said = {
        name: [it.get("reason", it["status"]) for it in both]
        for name, both in results(answer).items()
    }
    assert said["cnn train fp16"] == ["measured", "measured"]
    assert said["cnn train bf16"] == [
        "amp has bf16 from torch 1.10 on",
        "bf16 needs a GPU of capability 8.0",
    ]
    assert said["cnn train apex"] == ["measured", "this Apex has no amp"]
    assert said["bert eval fp16"] == ["transformers is not installed"] * 2


@pytest.mark.parametrize(
    ("fault", "cause", "said"),
    [
        ("raise ValueError('no such thing')", "workload-failed", "ValueError: no such thing"),
        ("raise MemoryError", "workload-out-of-memory", "ran out of memory"),
        ("os.kill(os.getpid(), 9)", "workload-out-of-memory", "killed"),
        ("steps > 5 and os.kill(os.getpid(), 11)", "", "egmentation fault"),
        ("raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 GiB')", "", "memory"),
    ],
)
def test_a_failure_is_explained_and_costs_no_other_result(dodai, fault, cause, said):
    with_fake_torch(dodai, "a")
    with_fake_torch(dodai, "b", cnn=fault)
    answer = bench(dodai, status=1)
    assert verdicts(answer) == {"matmul fp32": (1, "unclear")}
    assert [it["status"] for it in results(answer)["cnn train fp32"]] == ["measured", "failed"]
    (finding,) = answer["findings"]
    assert finding["message"].startswith("cnn train fp32 failed in b") and finding["fix"]
    assert cause in finding["cause"] and said in finding["message"]


def test_a_torch_that_is_broken_or_absent(dodai):
    with_fake_torch(dodai, "a").write("torch/__init__.py", "raise ImportError('corrupted')")
    Venv(dodai, dodai.project / "b")
    broken, absent = results(bench(dodai, status=1))["matmul fp32"]
    assert (broken["reason"], absent["reason"]) == (
        "ImportError: corrupted",
        "torch is not installed",
    )
    assert "nothing was measured: torch is not installed" in dodai("bench", "b", status=1).out


def test_a_transformers_that_has_dropped_this_torch_is_named(dodai):
    aloof = "__version__ = '5.0'\ndef is_torch_available(): return False"
    with_fake_torch(dodai, "a").write("transformers/__init__.py", aloof)
    shown = dodai("bench", "a", "--workload", "bert-eval", *BRIEF, status=1).out
    assert "transformers 5.0 does not work with torch 2.4.0" in shown


@pytest.mark.parametrize("loss", [1.1, "nan"])
def test_faster_but_wrong_is_a_warning(dodai, loss):
    with_fake_torch(dodai, "a")
    with_fake_torch(dodai, "b", seconds=0.05, loss=loss)
    answer = bench(dodai, "matmul", "--precision", "fp32", "--save", "saved.json")
    assert causes(answer) == ["losses-differ"]
    assert "faster; losses differ" in dodai("bench", "saved.json", "--strict", status=1).out


def test_a_gpu_beside_a_cpu_gets_the_small_work_and_a_warning(dodai):
    with_fake_torch(dodai, "a", capability=(9, 0))
    with_fake_torch(dodai, "b")
    answer = bench(dodai, "matmul")
    assert [it["about"] for it in results(answer)["matmul fp32"]] == ["768x768"] * 2
    assert causes(answer) == ["comparison-uneven"]


def test_the_workers_need_no_newer_python_than_old_torch_has():
    scripts = list(ROOT.glob("python/bench/*.py"))
    assert scripts and all(ast.parse(it.read_text(), feature_version=(3, 6)).body for it in scripts)


def is_running(number):
    try:
        return Path(f"/proc/{number}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_dodai_though_it_hangs_or_is_suspended(dodai, tmp_path, number):
    with_fake_torch(dodai, "a")
    with_fake_torch(dodai, "b", matmul="time.sleep(600)")
    dodai.write("journal", "")
    with dodai.start(
        "bench", "a", "b", "--workload", "matmul", env={"TMPDIR": tmp_path}
    ) as process:
        wait_until(lambda: len(set(steps(dodai))) == 2)
        assert all(is_running(worker) for _, worker in steps(dodai))
        process.send_signal(number)
        assert process.wait(60) != 0
    wait_until(lambda: not any(is_running(worker) for _, worker in steps(dodai)))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("a --workload bret", "did you mean `bert`?"),
        ("a --workload ,", "--workload needs a name"),
        ("a --workload all-reduce --precision fp16", "all-reduce does not run in fp16"),
        ("a --workload cnn -np 2", "for all-reduce"),
        ("a --workload cnn,matmul --model m", "--model has no effect on cnn or matmul"),
        ("a --workload matmul --batch 4", "--batch has no effect on matmul"),
        ("a --rounds 1", "from 2 to 1000"),
        ("a --batch many", "must be a number"),
        ("a a --max-slowdown nan", "a percentage below 100"),
        ("a --max-slowdown 5", "needs two environments"),
        ("a --metric speed", "end with `-- COMMAND`"),
        ("a --metric 1/ -- true", "--metric needs a name"),
        ("a --model m -- true", "--model is for the built-in workloads"),
        ("a --", "name a command"),
        ("a --json --html", "cannot share stdout"),
        ("a --html page", "--html=FILE"),
        ("a --save no/where.json", "cannot write no/where.json"),
        ("a " * 27, "more than the 26"),
    ],
)
def test_bad_usage_is_named_before_anything_runs(dodai, line, said):
    with_fake_torch(dodai, "a")
    assert said in dodai("bench", *line.split(), status=2).err
    assert not (dodai.project / "journal").exists()
