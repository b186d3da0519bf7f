"""One lock for several machines: `targets`, `dodai lock`, and the target that `up` takes."""

import json
import platform
import shutil

import pytest

from support.channel import Channel
from support.index import Index
from support.minitorch import addon_files, directory_of, publish_source
from support.releases import MICROMAMBA, needs_micromamba

ARCH = platform.machine()
CLUSTER = f"  cluster: {{gpu: H100, driver: 580.65, arch: {ARCH}}}\n"
OLD_DRIVER = f"  old: {{gpu: A100, driver: 535.104, arch: {ARCH}}}\n"
PASCAL = f"  pascal: {{gpu: P100, driver: 535.104, arch: {ARCH}}}\n"
LAPTOP = f"  laptop: {{arch: {ARCH}}}\n"


def write_spec(dodai, packages, *targets):
    dodai.write("dodai.yaml", f"packages: [{packages}]\ntargets:\n" + "".join(targets))


def versions(dodai, name):
    """Returns the version of a package for each target that has it."""
    return {
        target: package["version"]
        for target, stack in dodai.lock["targets"].items()
        for package in stack["packages"]
        if package["name"] == name
    }


def committed(dodai):
    return dodai.read("dodai.yaml"), dodai.read("dodai.lock")


def test_each_machine_takes_its_build_and_changes_no_file(online, vendor, host):
    write_spec(online, "fakeflow", CLUSTER, LAPTOP)
    assert "Wrote dodai.lock" in online("lock").out
    assert sorted(path.name for path in online.project.glob(".dodai/*")) == [".gitignore", "busy"]
    assert versions(online, "fakeflow") == {"cluster": "3.0.0", "laptop": "3.0.0+cpu"}
    files = committed(online)

    assert "for the target laptop" in online("up").out
    assert online.python("import fakeflow; print(fakeflow.__version__)") == "3.0.0+cpu"
    assert "Up to date" in online("up").out
    assert online("run", "true").err == ""

    host.with_gpu()
    answer = online("up", "--locked", "--json").json
    assert (answer["target"], answer["written"]) == ("cluster", [])
    assert online.python("import fakeflow; print(fakeflow.__version__)") == "3.0.0"
    assert online("plan", "--target", "laptop", "--json").json["target"]["name"] == "laptop"
    assert "3.0.0+cpu" in online("export", "requirements", "--target", "laptop").out
    online("rollback")
    assert online.python("import fakeflow; print(fakeflow.__version__)") == "3.0.0+cpu"
    assert committed(online) == files


def test_the_spec_of_a_private_file_is_private(online, index):
    index.add("six", "1.0")
    address = index.address.replace("://", "://user:s3cr3t@")
    online.write("own.yaml", f"packages: [six]\nindexes: {{default: '{address}'}}\n").chmod(0o600)
    assert "holds a password" in online("lock", "-f", "own.yaml").err
    assert not (online.project / "dodai.yaml").stat().st_mode & 0o77


def test_the_lock_is_the_same_from_any_machine(online, vendor, host):
    write_spec(online, "fakeflow", f"  cluster: {{gpu: H100, arch: {ARCH}}}\n", LAPTOP)
    online("lock")
    first = online.read("dodai.lock")
    (online.project / "dodai.lock").unlink()
    host.with_gpu(driver="535.104.05").with_toolkit("12.2")
    online("lock")
    assert online.read("dodai.lock") == first


@pytest.mark.parametrize("order", [1, -1])
def test_the_targets_share_the_versions_that_fit_all(online, index, vendor, order):
    index.add("wide", "1.0")
    index.add("wide", "2.0", tag=f"py3-none-manylinux_2_34_{ARCH}")
    rocky = f"  rocky: {{os: rocky8, arch: {ARCH}}}\n"
    write_spec(online, "fakeflow, wide", *[CLUSTER, rocky, PASCAL][::order])
    for command in ["plan"], ["up", "--dry-run"]:
        components = online(*command, "--target", "cluster", "--json").json["components"]
        assert components["fakeflow"]["version"] == "1.0.0"
    assert components["wide"]["version"] == "1.0"
    assert "fakeflow==1.0.0" in online("export", "sh", "--target", "cluster").out
    assert online("lock", "--json").json["differences"] == []
    assert set(versions(online, "wide").values()) == {"1.0"}
    assert set(versions(online, "fakeflow").values()) == {"1.0.0"}


def test_a_version_that_fits_not_all_moves_no_target(online, index):
    other = {"x86_64": "aarch64", "aarch64": "x86_64"}[ARCH]
    for version, arch in ("1.0", other), ("1.0", ARCH), ("2.0", ARCH), ("3.0", ARCH):
        index.add("native", version, tag=f"py3-none-manylinux_2_17_{arch}")
    index.add("six", "1.0")
    own = f"  new: {{arch: {ARCH}, packages: [native>=2]}}\n"
    write_spec(online, "native, six", LAPTOP, own, f"  other: {{arch: {other}}}\n")
    assert "3.0 on laptop and new; 1.0 on other" in online("lock").out
    index.add("native", "4.0", tag=f"py3-none-manylinux_2_17_{ARCH}")
    index.add("idna", "1.0")
    online("add", "idna")
    assert versions(online, "native") == {"laptop": "3.0", "new": "3.0", "other": "1.0"}
    assert len(versions(online, "idna")) == 3


def test_a_new_target_keeps_the_versions_of_a_lock_of_the_first_format(online, index):
    index.add("six", "1.0")
    online("up", "six")
    first = online.read("dodai.lock")
    assert online.lock["format"] == 1 and online("lock").out.endswith("is up to date.\n")
    index.add("six", "2.0")
    write_spec(online, "six", CLUSTER, LAPTOP)
    for command in "up", "lock":
        assert "out of date" in online(command, "--locked", status=1).err
    assert online.read("dodai.lock") == first
    assert not online("up", "--json").json["installed"]
    assert online.lock["format"] == 2
    assert versions(online, "six") == {"cluster": "1.0", "laptop": "1.0"}

    write_spec(online, "six", LAPTOP)
    online("up")
    assert versions(online, "six") == {"laptop": "1.0"}
    online.write("dodai.yaml", "packages: [six]\n")
    online("up")
    assert online.read("dodai.lock") == first


def test_ci_learns_which_target_no_longer_fits(online, vendor):
    write_spec(online, "fakeflow", LAPTOP, PASCAL)
    online("lock")
    online("lock", "--locked", env={"UV_DEFAULT_INDEX": "http://127.0.0.1:9/simple"})
    write_spec(online, "fakeflow>=2", LAPTOP, PASCAL)
    files = committed(online)
    assert "for the target laptop" in online("lock", "--locked", status=1).err
    for command in ["lock"], ["up"], ["add", "pip", "--dry-run"]:
        out = online(*command, status=1).out
        assert "for the target pascal" in out and "P100" in out
    assert committed(online) == files


def test_a_gpu_is_not_left_idle_in_silence(online, vendor, host):
    host.with_gpu(driver="535.104.05")
    write_spec(online, "fakeflow", CLUSTER, LAPTOP)
    err = " ".join(online("up").err.split())
    assert "The target cluster does not run here" in err and "needs driver 580" in err
    write_spec(online, "fakeflow", LAPTOP, OLD_DRIVER)
    assert "`--target old`" in " ".join(online("up").err.split())


def test_a_machine_that_no_target_fits(online, vendor):
    write_spec(online, "fakeflow", CLUSTER)
    assert "cluster: It is for the H100" in online("up", status=1).err
    assert online("up", "--cpu-check", "--json").json["target"] == "cluster"
    (online.project / "dodai.yaml").unlink()
    shutil.rmtree(online.project / ".dodai")
    (online.project / ".venv").unlink()
    assert online("up", "--cpu-check", "--json").json["target"] == "cluster"


def test_a_cpu_target_leaves_out_the_specs_cuda(online, vendor):
    write_spec(online, "fakeflow, cuda=12.6", CLUSTER, LAPTOP)
    online("lock")
    assert versions(online, "fakeflow") == {"cluster": "3.0.0+cu126", "laptop": "3.0.0+cpu"}


@pytest.mark.parametrize(
    ("spec", "arguments", "words"),
    [
        ("targets: [a, b]", [], "`targets` must be"),
        ("targets: {gpu: H100}", [], "has a name and a description"),
        ("targets: {a b: {}}", [], "cannot be the name of a target"),
        ("targets: {a: {gpus: H100}}", [], "gpu"),
        ("targets: {a: {driver: 580}}", [], "has a driver but no `gpu`"),
        ("targets: {a: {}, b: {gpu: H1000}}", [], "H1000"),
        ("targets: {a: {}}\ntarget: {gpu: H100}", [], "not both"),
        ("targets: {a: {}}\ninstaller: spack", [], "Spack"),
        ("targets: {laptop: {}}", ["--target", "labtop"], "laptop"),
        ("targets: {a: {}}", ["--gpu", "H100"], "do not go with `targets`"),
        ("packages: [six]", ["--target", "a"], "it has none"),
    ],
)
def test_bad_targets(dodai, spec, arguments, words):
    dodai.write("dodai.yaml", spec + "\n")
    assert words in dodai("up", *arguments, status=2).err
    assert [path.name for path in dodai.project.iterdir()] == ["dodai.yaml"]


def test_diff_compares_by_target(online, index):
    index.add("six", "1.0")
    write_spec(online, "six", CLUSTER, LAPTOP)
    online("up")
    online.write("old.lock", online.read("dodai.lock"))
    index.add("six", "2.0")
    write_spec(online, "six", LAPTOP, OLD_DRIVER)
    online("lock", "--upgrade")
    answer = online("diff", "old.lock", "dodai.lock", "--json").json
    assert (answer["added_targets"], answer["removed_targets"]) == (["old"], ["cluster"])
    assert [change["name"] for change in answer["targets"]["laptop"]["changes"]] == ["six"]
    assert "The target old is new." in online("diff", "old.lock", "dodai.lock", "--markdown").out
    assert "dodai.lock (laptop)" in online("diff", "1", "dodai.lock").out
    online("diff", "old.lock", "dodai.lock", "--target", "old", status=2)


def test_a_lock_has_what_a_build_declares(online_torch, index):
    dodai = online_torch
    index.add("six", "1.0")
    files = addon_files(dodai.build_log, requires=["torch", "six"], static=True)
    publish_source(index, "addon", files)
    write_spec(dodai, "torch, {addon: {provider: source}}", LAPTOP)
    dodai("lock")
    assert dodai.lock["targets"]["laptop"]["builds"][0]["brings"] == ["six"]
    assert not dodai.builds()
    before = committed(dodai)
    assert "warning" not in dodai("up", "--locked").err
    dodai.python("import torch, addon, six")
    assert "Up to date" in dodai("up").out
    assert committed(dodai) == before


def test_the_first_build_completes_a_lock_that_could_not_know(online_torch, index):
    dodai = online_torch
    index.add("six", "1.0")
    directory_of(dodai.project / "ext", addon_files(dodai.build_log, requires=["six"]))
    write_spec(dodai, "torch, {./ext: {provider: source}}", LAPTOP)
    assert "only a build of ext tells" in dodai("lock").err
    dodai("up")
    assert versions(dodai, "six") == {"laptop": "1.0"}
    assert "Up to date" in dodai("up").out


@needs_micromamba
@pytest.mark.parametrize("wheel", ["", ", {idna: {provider: wheel}}"])
def test_a_conda_stack(online, index, tmp_path, wheel):
    index.add("idna", "1.0")
    (online.bin / "micromamba").symlink_to(MICROMAMBA)
    with Channel(tmp_path) as channel:
        channel.add("six", "1.0")
        write_spec(online, "six" + wheel, CLUSTER, LAPTOP)
        settings = f"installer: conda\nindexes: {{conda: {json.dumps(channel.address)}}}\n"
        online.write("dodai.yaml", online.read("dodai.yaml") + settings)
        online("lock")
        before = committed(online)
        online("up")
        online.python("import six, idna" if wheel else "import six")
        assert committed(online) == before


def test_an_upgrade_of_one_package_moves_what_it_forces(online, index):
    for name in "base", "other", "leaf":
        index.add(name, "1.0")
    index.add("top", "1.0", "base", "leaf")
    online("up", "base", "other", "top")
    for name in "base", "other", "leaf":
        index.add(name, "2.0")
    index.add("top", "2.0", "base>=2", "leaf")
    spec = online.read("dodai.yaml")
    online("up", "--upgrade", "top")
    moved = {name for name, version in online.locked.items() if version == "2.0"}
    assert moved == {"top", "base"}
    online("up", "--upgrade", "leaf")
    assert (online.locked["leaf"], online.locked["other"]) == ("2.0", "1.0")
    assert online.read("dodai.yaml") == spec


def test_an_upgrade_of_one_package_moves_the_framework_that_it_needs(online, index, vendor):
    index.add("top", "1.0", "fakeflow")
    index.add("six", "1.0")
    write_spec(online, "fakeflow==2.0.0, top, six", CLUSTER, LAPTOP)
    online("lock")
    write_spec(online, "fakeflow, top, six", CLUSTER, LAPTOP)
    online("lock")
    index.add("top", "2.0", "fakeflow>=3")
    index.add("six", "2.0")
    online("lock", "--upgrade", "top")
    assert versions(online, "fakeflow") == {"cluster": "3.0.0+cu126", "laptop": "3.0.0+cpu"}
    assert versions(online, "top") == {"cluster": "2.0", "laptop": "2.0"}
    assert versions(online, "six") == {"cluster": "1.0", "laptop": "1.0"}


@pytest.fixture
def private(online, index):
    """Has `corp` on a private index, and a namesake with a higher version on the public one."""
    index.add("corp", "9.0")
    index.add("top", "1.0", "corp")
    with Index() as served:
        served.add("corp", "1.0")
        yield f"indexes: {{own: {served.address}}}\n"


@pytest.mark.parametrize(
    ("shared", "expected"),
    [("corp", {"tied": "1.0", "laptop": "9.0"}), ("top", {"tied": "1.0", "laptop": "1.0"})],
)
def test_a_targets_private_package_stays_private(online, private, shared, expected):
    tied = f"  tied: {{arch: {ARCH}, packages: {{corp: {{index: own}}}}}}\n"
    write_spec(online, shared, tied, LAPTOP, private)
    spec = online.read("dodai.yaml")
    online("lock", "--upgrade", "corp")
    assert versions(online, "corp") == expected
    for words in ["add", "corp"], ["remove", "corp"], ["lock", "--upgrade", "corp>=2"]:
        assert "the target tied has a line of its own" in online(*words, status=2).err
    assert online.read("dodai.yaml") == spec


def test_locked_sees_a_target_that_is_renamed_or_gone(online, index):
    index.add("six", "1.0")
    write_spec(online, "six", CLUSTER, LAPTOP)
    online("lock")
    for targets in [LAPTOP], [CLUSTER, LAPTOP.replace("laptop", "desk")]:
        write_spec(online, "six", *targets)
        assert "other targets" in online("lock", "--locked", status=1).err


def test_a_difference_goes_with_its_cause_and_an_upgrade_keeps_the_target(online, index):
    for version in "1.0", "2.0":
        index.add("six", version)
    newer = f"  newer: {{arch: {ARCH}, packages: [six>=2]}}\n"
    write_spec(online, "six", f"  laptop: {{arch: {ARCH}, packages: [six==1.0]}}\n", newer)
    online("up", "--target", "newer")
    assert online("up", "--upgrade", "--json").json["target"] == "newer"
    write_spec(online, "six", LAPTOP, newer)
    online("lock")
    assert versions(online, "six") == {"laptop": "2.0", "newer": "2.0"}


def test_an_override_replaces_a_targets_line_too(online, index):
    index.add("six", "1.0")
    index.add("six", "2.0")
    online.write("dodai.yaml", "overrides: [six>=2]\ntargets: {laptop: {packages: [six<2]}}")
    online("lock")
    assert '"version": "2.0"' in online.read("dodai.lock")
