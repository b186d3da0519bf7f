"""`bench`'s workloads on real releases of torch and transformers."""

import os
import shutil
import sys

import pytest

from support.comparison import results
from support.hosts import FakeHost
from support.network import PORT, PRIVATE_TMP, Network, needs_hosts
from support.runner import Dodai

pytestmark = pytest.mark.real
slow = pytest.mark.slow
BRIEF = ["--precision", "fp32", "--rounds", "2", "--seconds", "1", "--json"]
# What torch 1.2, 1.8 and 2.16 agree on.
LOSSES = {
    "bert train fp32": 0.49253,
    "bert eval fp32": 0.76029,
    "cnn train fp32": 1.81893,
    "cnn eval fp32": 2.43355,
    "matmul fp32": 7.54485,
    "all-reduce fp32": 0.65799,
}


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bench")
    dodai = Dodai(directory, FakeHost(directory / "host").with_python(sys.executable))
    dodai.with_real_indexes()
    dodai("up", "torch", "transformers", "--no-doctor")
    yield dodai
    shutil.rmtree(directory)


def assert_right(answer):
    assert list(results(answer)) == list(LOSSES) and not answer["findings"]
    for name, each in results(answer).items():
        for result in each:
            assert result["losses"] == pytest.approx([LOSSES[name]] * 2, rel=1e-3), name
            assert result["value"] > 0 and result["peak_bytes"] > 50e6


def test_every_workload_on_the_newest(newest):
    assert_right(newest("bench", *BRIEF).json)


@slow
def test_all_reduce_on_one_processor(newest):
    one = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    answer = newest("bench", "--workload", "all-reduce", *BRIEF, wrapper=one).json
    (result,) = results(answer)["all-reduce fp32"]
    assert result["losses"] == pytest.approx([LOSSES["all-reduce fp32"]] * 2, rel=1e-3)
    assert 0 < result["value"] < 1000


@slow
@pytest.mark.parametrize(
    "stack",
    ["torch==1.2.0 transformers==4.18.0 --python 3.7", "torch==1.8.0 transformers==4.30.2"],
)
def test_an_old_release_computes_the_same(newest, tmp_path, stack):
    newest("up", *stack.split(), cwd=tmp_path, env={"DODAI_HOST_ROOT": None})
    answer = newest("bench", tmp_path, ".", *BRIEF).json
    assert_right(answer)
    assert len(answer["comparisons"]) == len(LOSSES)


@slow
def test_a_batch_that_no_machine_holds_costs_only_its_workload(newest):
    words = ["--workload", "cnn-eval,matmul", "--batch", "16000000"]
    answer = newest("bench", *words, *BRIEF, status=1).json
    assert [it["status"] for (it,) in results(answer).values()] == ["failed", "measured"]
    assert "out-of-memory" in answer["findings"][0]["cause"]


@slow
def test_a_model_of_the_users_own(newest):
    config = "t.DistilBertConfig(vocab_size=99, dim=32, n_layers=1, n_heads=2, hidden_dim=64)"
    newest.python(f"import transformers as t; t.DistilBertModel({config}).save_pretrained('mine')")
    words = ["bench", "--workload", "bert", *BRIEF, "--model"]
    (result,) = results(newest(*words, "mine").json)["bert train fp32"]
    assert result["about"] == "mine, batch 8 of 128 tokens"
    assert result["losses"][0] == pytest.approx(result["losses"][1])
    assert "./absent" in newest(*words, "./absent", status=1).json["findings"][0]["message"]


@slow
@needs_hosts
def test_all_reduce_between_two_hosts(newest, tmp_path):
    with Network(tmp_path / "network", newest.home) as network:
        for name in "ab":
            network.add(name, DODAI_HOST_ROOT=newest.env["DODAI_HOST_ROOT"])
        words = ["bench", "1", "1", "--workload", "all-reduce", "-H", "a,b", "-p", PORT, *BRIEF]
        answer = newest(
            *words, wrapper=network["a"].enter_command(newest.project), env=PRIVATE_TMP
        ).json
        assert network.is_clean()
    for result in results(answer)["all-reduce fp32"]:
        assert result["about"] == "2 ranks over gloo, 8 MiB, on 2 hosts"
        assert result["losses"] == pytest.approx([LOSSES["all-reduce fp32"]] * 2, rel=1e-3)
    assert len(answer["comparisons"]) == 1
