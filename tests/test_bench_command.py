"""`bench -- COMMAND`. What is judged are the figures that it prints, never its time."""

import pytest

from support.comparison import RUN_ENGINE, causes, results, verdicts, with_engine


def bench(dodai, *more, **options):
    return dodai("bench", "a", "b", "--rounds", "3", "--json", *more, *RUN_ENGINE, **options).json


def test_it_is_timed_in_alternating_order_after_a_run_that_does_not_count(dodai):
    for name in "ab":
        with_engine(dodai, name, f"open('journal', 'a').write('{name}'); held = b'x' * 200_000_000")
    answer = bench(dodai)
    assert dodai.read("journal") == "ab" + "ab" + "ba" + "ab"
    first, second = results(answer)["command"]
    assert len(first["rounds"]) == 3 and 200e6 < first["peak_bytes"] < 400e6
    assert answer["comparisons"][0]["ratio"] == pytest.approx(first["value"] / second["value"])


def test_the_warm_up_counts_toward_the_time(dodai):
    with_engine(dodai, "a", "import time; open('journal', 'a').write('a'); time.sleep(0.45)")
    run = dodai("bench", "a", "--seconds", "1", *RUN_ENGINE)
    assert dodai.read("journal") == "aaa" and "1 s cannot hold" in run.err


def test_a_quick_command_fills_the_time_with_rounds_that_can_be_saved(dodai):
    with_engine(dodai, "a", "")
    words = ["--seconds", "2", "--metric", "speed", "--save", "saved.json"]
    dodai("bench", "a", *words, "--", "/bin/echo", "speed 7 loss 3")
    answer = dodai("bench", "saved.json", "--json").json
    (result,) = results(answer)["speed"]
    assert answer["runs"][0]["seconds"] > 1.6 and result["value"] == pytest.approx(7)
    assert len(result["rounds"]) == len(result["losses"]) <= 300


def test_metrics_are_read_as_trainers_print_them(dodai):
    printed = "eval_speed = 1\r{'eval_speed': '%s', 'fast_eval_speed': 7}\n***  Runtime: %s s"
    with_engine(dodai, "a", f"print({printed % ('1,000.0', '4')!r})")
    with_engine(dodai, "b", f"print({printed % ('2e3', '5')!r})")
    answer = bench(dodai, "--metric", "eval_speed,1/runtime,speed", status=1)
    assert verdicts(answer) == {"eval_speed": (2, "faster"), "runtime": (0.8, "slower")}
    assert "printed no number after `speed`" in answer["findings"][0]["message"]
    assert "a longer name" in answer["findings"][0]["fix"][0]


def test_noise_is_no_clear_difference_and_no_reason_to_refuse(dodai):
    counted = "import os; print('speed', %s[os.path.getsize('n') %% 3]); open('n', 'a').write('x')"
    dodai.write("n", "")
    with_engine(dodai, "a", "print('speed', 100)")
    with_engine(dodai, "b", counted % [60, 120, 70])
    answer = bench(dodai, "--metric", "speed", "--max-slowdown", "5", "--save", "saved.json")
    assert verdicts(answer) == {"speed": (0.796, "unclear")}
    shown = dodai("bench", "saved.json").out
    assert "No clear difference between a and b." in shown and "hide a change of 10 %" in shown


@pytest.mark.parametrize(("allowed", "status"), [("5", 1), ("15%", 0)])
def test_max_slowdown_is_a_gate(dodai, allowed, status):
    with_engine(dodai, "a", "print('speed', 100, 'train_loss', 0.5)")
    with_engine(dodai, "b", "print('speed', 90, 'train_loss', 0.7)")
    answer = bench(dodai, "--metric", "speed", "--max-slowdown", allowed, status=status)
    assert answer["objections"] == ["speed is 10.0 % slower in b, and at least 10.0 %"][:status]
    assert causes(answer) == ["losses-differ"]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("raise SystemExit(7)", "exited with status 7"),
        ("bytearray(1 << 60)", "ran out of memory"),
        ("print('speed nan')", "no number above 0"),
    ],
)
def test_a_failure_leaves_the_other_environment_its_result(dodai, code, said):
    with_engine(dodai, "a", "print('speed', 100)")
    with_engine(dodai, "b", code)
    first, second = results(bench(dodai, "--metric", "speed", status=1))["speed"]
    assert first["value"] == pytest.approx(100) and said in second["reason"]


def test_a_command_that_hangs_or_does_not_exist(dodai):
    with_engine(dodai, "a", "")
    hung = dodai("bench", "a", "--deadline", "1", "--", "sleep", "600", status=1)
    assert "not finished after 1 s" in hung.out
    assert "failed: cannot run nonesuch" in dodai("bench", "a", "--", "nonesuch", status=1).out
