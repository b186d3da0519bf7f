"""`diff`, between environments, generations and locks."""

import json
import shutil

from support.index import make_wheel
from support.minitorch import NEW, OLD, addon_files, directory_of
from support.venv import LOCAL, Conda, Venv, calls, defines


def changes(dodai, *words):
    answer = dodai("diff", *words, "--json").json
    return [(it["layer"], it["name"], it["from"], it["to"], it["kind"]) for it in answer["changes"]]


def filled(dodai, name, *packages):
    venv = Venv(dodai, dodai.project / name)
    for package in packages:
        venv.record(*package.split())
    return venv


def test_layers_go_from_the_bottom_up_and_no_code_runs(dodai):
    old = filled(dodai, "a", "six 1.10", "Gone_Too 1", "same 1", "nvidia-cublas-cu12 12.4.5")
    new = filled(dodai, "b", "six 1.9", "same 1", "nvidia-cublas 13.1.0", "nvidia-nccl-cu13 2.28")
    old.with_torch("2.4.0", cuda="12.4")
    new.with_torch("2.10.0", cuda="13.0")
    new.write("trap.pth", "import os; os.mkdir('ran')")
    assert changes(dodai, "a", "b") == [
        ("CUDA libraries", "cuda", "12.4", "13.0", "upgraded"),
        ("CUDA libraries", "nvidia-cublas", "12.4.5 (cu12)", "13.1.0", "upgraded"),
        ("CUDA libraries", "nvidia-nccl-cu13", None, "2.28", "added"),
        ("Frameworks", "torch", "2.4.0", "2.10.0", "upgraded"),
        ("Python packages", "gone-too", "1", None, "removed"),
        ("Python packages", "six", "1.10", "1.9", "downgraded"),
    ]
    assert not (dodai.project / "ran").exists()
    assert (
        "1.10 -> 1.9, a downgrade\n6 changes; 1 package is the same." in dodai("diff", "a", "b").out
    )
    assert "| Frameworks | torch | 2.4.0 | 2.10.0 |" in dodai("diff", "a", "b", "--markdown").out
    assert changes(dodai, "a", "a/bin/python") == []


def test_another_commit_of_one_version_is_a_change(dodai):
    for name in "ab":
        origin = {
            "url": "https://example.org/own",
            "vcs_info": {"vcs": "git", "commit_id": name * 40},
        }
        filled(dodai, name, "own 1.0+dev").write(
            "own-1.0+dev.dist-info/direct_url.json", json.dumps(origin)
        )
    ((*_, old, new, kind),) = changes(dodai, "a", "b")
    assert (old, new, kind) == ("1.0 (dev aaaaaaaaaa)", "1.0 (dev bbbbbbbbbb)", "changed")


def test_another_file_of_one_name_is_a_change(online):
    for name in "ab":
        file, wheel = make_wheel("own", "1.0", code=f"edition = {name!r}")
        online.write(file, wheel)
        online("lock", f"./{file}")
        (online.project / "dodai.lock").rename(online.project / f"{name}.lock")
    assert [(it[1], it[4]) for it in changes(online, "a.lock", "b.lock")] == [("own", "changed")]


def test_two_cudas_of_a_library_that_become_one(dodai):
    filled(dodai, "a", "nvidia-nccl-cu11 2.14", "nvidia-nccl-cu12 2.20")
    filled(dodai, "b", "nvidia-nccl-cu13 2.28")
    assert [it[1:4] for it in changes(dodai, "a", "b")] == [
        ("nvidia-nccl-cu12", "2.20", None),
        ("nvidia-nccl", "2.14 (cu11)", "2.28 (cu13)"),
    ]


def test_condas_name_for_a_package_is_the_same_package(dodai):
    filled(dodai, "a").with_torch("2.4.0")
    conda = Conda(dodai, dodai.project / "b")
    conda.with_torch("2.4.0")
    conda.conda_record("pytorch", "2.4.0")
    assert changes(dodai, "a", "b") == [
        ("Frameworks", "torch", "2.4.0 (wheel)", "2.4.0 (conda, 0)", "changed")
    ]


def test_an_add_on_that_is_missing_or_was_carried_over_must_be_rebuilt(dodai):
    old, bare, stale = (filled(dodai, name) for name in ("old", "bare", "stale"))
    core = old.with_torch("2.4.0", code=defines("_ZN3c103oldEv"))
    for venv in bare, stale:
        venv.with_torch("2.5.0")
    for venv in old, stale:
        venv.module("addon/_ext", calls("_ZN3c103oldEv"), needs=[core])
        venv.write("addon/__init__.py", "import torch; from addon import _ext")
        venv.record("addon", "1.0", "torch", tag=LOCAL)
    assert old.imports("addon") and not stale.imports("addon")
    assert dodai("diff", "old", "bare", "--json").json["rebuilds"] == [
        {"name": "addon", "why": "torch goes from 2.4.0 to 2.5.0", "state": "absent"}
    ]
    assert "stale still has the old build" in dodai("diff", "old", "stale").out
    assert dodai("diff", "old", "old", "--json").json["rebuilds"] == []


def test_generations_and_their_locks_tell_the_same(online_torch):
    directory_of(online_torch.project / "ext", addon_files(online_torch.build_log))
    online_torch("up", f"torch=={OLD}", "./ext")
    assert "no generation before 1" in online_torch("diff", status=2).err
    shutil.copy(online_torch.project / "dodai.lock", online_torch.project / "old.lock")
    online_torch("up", f"torch=={NEW}")
    for words in [], ["1"], ["1", "2"], ["old.lock", "dodai.lock"], ["old.lock", ".venv"]:
        answer = online_torch("diff", *words, "--json").json
        assert [(it["name"], it["kind"]) for it in answer["changes"]] == [("torch", "upgraded")]
        assert [(it["name"], it["state"]) for it in answer["rebuilds"]] == [("addon", "done")]
    piped = ["bash", "-c", '"$0" "$@" <(cat old.lock) 2']
    assert "Must be rebuilt:\n  addon  torch goes from" in online_torch("diff", wrapper=piped).out

    online_torch("run", "--", "uv", "pip", "install", "lightning")
    assert changes(online_torch, "dodai.lock", "2") == [
        ("Python packages", "lightning", None, "1.0", "added")
    ]
    assert "has generation 1 and 2" in online_torch("diff", "1", "7", status=2).err
    assert "a lock cannot be run" in online_torch("bench", "old.lock", status=2).err


def test_what_is_no_stack_is_named(dodai):
    dodai.write("requirements.txt", "torch\n")
    dodai.write("cut.lock", '{"format": 1, "packages": [')
    for word, said in [
        ("nowhere", "no such directory"),
        ("requirements.txt", "this is no dodai.lock"),
        ("cut.lock", "cut.lock"),
        ("1", "dodai up"),
    ]:
        assert said in dodai("diff", word, word, status=2).err
