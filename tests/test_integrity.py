"""`Ready` and `Up to date` mean that the environment is the lock's, file by file."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.channel import SITE, Channel
from support.disk import Disk
from support.index import Index, make_wheel
from support.minitorch import OLD, addon_files, directory_of
from support.package import OWN_SOURCE
from support.releases import MICROMAMBA, install, needs_micromamba

VERSION = "import alpha; print(alpha.__version__)"
WEIGHTS = "w" * 300_000


def installed(dodai, path, directory=None):
    (site,) = (directory or dodai.project).glob(".venv/lib/python3*/site-packages")
    return site / path


def same_size_and_time(path):
    before = path.stat()
    with open(path, "r+b") as file:
        file.write(b"#")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(path):
    with open(path, "a") as file:
        file.write("__version__ = 'patched'\n")


DAMAGE = {
    "edited": append,
    "edited in disguise": same_size_and_time,
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": os.unlink,
}


@pytest.fixture(params=["with hashes", "without"])
def project(request, online, index):
    files = {"alpha/weights": WEIGHTS}
    index.add("alpha", "1.0", files=files, hashed=request.param == "with hashes")
    index.add("beta", "1.0")
    online("up", "alpha")
    return online


def test_each_file_is_noticed_wherever_a_long_record_is_divided(online, index):
    index.add("alpha", "1.0", files={f"alpha/{number}.txt": "text" for number in range(500)})
    online("up", "alpha")
    record = (online.project / ".venv/dodai/files").read_text()
    around = [record[at - 400 : at + 400] for at in range(32 << 10, len(record), 32 << 10)]
    names = re.findall(r"alpha/\d+\.txt", "".join(around))
    assert len(names) > 6
    for name in names:
        installed(online, name).rename(online.project / "aside")
        assert f"deleted {name}" in online("list").out
        (online.project / "aside").rename(installed(online, name))
        assert "by hand" not in online("list").out


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_changed_file_is_noticed_and_made_whole(project, damage):
    DAMAGE[damage](installed(project, "alpha/__init__.py"))
    words = f"{damage.split()[0]} alpha/__init__.py"
    assert words in project("list").out and words in project("doctor", status=None).out
    repaired = project("up")
    assert words in repaired.err and "Ready" in repaired.out
    assert project.python(VERSION) == "1.0"
    assert "Up to date" in project("up").out and "No fault" in project("doctor").out


def test_so_is_a_large_one_and_one_that_no_package_lists(project):
    same_size_and_time(installed(project, "alpha/weights"))
    assert "edited alpha/weights" in project("up").err
    assert installed(project, "alpha/weights").read_text() == WEIGHTS
    assert "differs" not in project("add", "beta").err
    assert installed(project, "alpha/weights").read_text() == WEIGHTS
    os.truncate(project.project / ".venv/bin/activate", 0)
    assert "emptied bin/activate" in project("up").err


def test_a_failed_add_leaves_no_large_file_to_be_read_again(project, index):
    index.add("broken", "1.0", code="raise RuntimeError")
    project("add", "broken", status=1)
    last_read = installed(project, "alpha/weights").stat().st_atime_ns
    assert not project("up", "--json").json["installed"]
    assert installed(project, "alpha/weights").stat().st_atime_ns == last_read


@pytest.mark.parametrize("damage", ["edited", "edited in disguise", "emptied"])
def test_damage_does_not_spread_through_the_cache(project, tmp_path, damage):
    module = installed(project, "alpha/__init__.py")
    DAMAGE[damage](module)
    damaged = module.read_bytes()
    for name in "second", "third":
        (tmp_path / name).mkdir()
        shutil.copy(project.project / "dodai.lock", tmp_path / name)
        said = project("up", "--locked", cwd=tmp_path / name).err
        assert ("copy of alpha differs" in said) == (name == "second")
        assert project.python(VERSION, cwd=tmp_path / name) == "1.0"
    assert module.read_bytes() == damaged


def test_what_cannot_be_made_whole_is_not_ready(project, index):
    append(installed(project, "alpha/__init__.py"))
    index.broken.add("alpha")
    assert "Ready" not in project("up", status=3).out


def test_bytecode_new_links_and_new_times_are_no_change(project, tmp_path):
    project.python("import alpha")
    os.link(installed(project, "alpha/weights"), tmp_path / "link")
    os.utime(installed(project, "alpha/__init__.py"), (0, 0))
    assert not project("up", "--json").json["installed"]


def test_rollback_tells_of_damage_that_both_generations_share(project):
    project("add", "beta")
    append(installed(project, "alpha/__init__.py"))
    assert "edited alpha/__init__.py" in project("rollback").err
    project("up")
    assert project.python(VERSION) == "1.0"


def test_links_into_a_cache_that_was_emptied(online, index):
    index.add("alpha", "1.0")
    online("up", "alpha", env={"UV_LINK_MODE": "symlink"})
    shutil.rmtree(online.home / ".cache/uv")
    assert "file-damaged" in online("doctor", status=1).out
    online("up")
    assert online.python(VERSION) == "1.0"


def test_without_its_own_record_a_generation_is_held_to_the_installer_s(online, index):
    index.add("alpha", "1.0", hashed=True)
    online("up", "alpha")
    record = online.project / ".venv/dodai/files"
    record.unlink()
    assert not online("up", "--json").json["installed"]
    record.unlink()
    append(installed(online, "alpha/__init__.py"))
    assert "edited alpha/__init__.py" in online("up").err


def test_a_damaged_record_proves_nothing(online, index):
    index.add("alpha", "1.0")
    online("up", "alpha")
    for damage in (
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: re.sub(".*alpha/__init__.py\n", "", text),
        lambda text: text.replace("alpha/__init__.py", "alpha/../alpha.py"),
    ):
        online.write(".venv/dodai/files", damage(online.read(".venv/dodai/files")))
        assert "damaged dodai/files" in online("up").err
    assert not online("up", "--json").json["installed"]


def test_caches_that_use_fills_are_no_change(online, index):
    index.add("alpha", "1.0")
    online("up", "alpha")
    directory_of(
        installed(online, "alpha/__pycache__"), {"f-3.py311.nbi": "", "f-3.py311.1.nbc": ""}
    )
    online.write(".venv/var/cache/fontconfig/0a1b-le64.cache-9", "")
    assert "changed by hand" not in online("list").out
    installed(online, "alpha/__pycache__/model.pt").write_text("")
    assert "model.pt" in online("list").out


def test_odd_wheels_install_and_then_stand(online, index):
    index.add("one", "1.0", files={"shared/__init__.py": "1", "one/a,b.txt": "x"}, hashed=True)
    index.add("two", "1.0", files={"shared/__init__.py": "22"}, hashed=True)
    index.add("liar", "1.0", hashed="wrongly")
    index.add("gamma", "1.0")
    online("up", "one", "two", "liar")
    assert "differs" not in online("add", "gamma").err
    assert not online("up", "--json").json["installed"]


SETTINGS = {
    "override": ("pyproject.toml", '[tool.uv]\noverride-dependencies = ["alpha==2.0"]'),
    "constraint": ("uv.toml", 'constraint-dependencies = ["alpha>1"]'),
    "exclude": ("pyproject.toml", '[tool.uv]\nexclude-dependencies = ["alpha"]'),
    "target": ("uv.toml", 'cache-dir = "own-cache"\n[pip]\ntarget = "elsewhere"'),
    "prefix": ("pyproject.toml", '[tool.uv]\npackage = false\npip = {prefix = "elsewhere"}'),
    "backend": ("uv.toml", '[pip]\ntorch-backend = "cpu"\nno-deps = true'),
    "UV_OVERRIDE": ("overrides.txt", "alpha==2.0"),
    "UV_EXCLUDE": ("excludes.txt", "alpha"),
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_no_setting_of_uv_s_changes_what_a_lock_installs(online, index, setting):
    index.add("alpha", "1.0")
    index.add("alpha", "2.0")
    online("up", "alpha==1.0")
    shutil.rmtree(online.project / ".dodai")
    path = online.write(*SETTINGS[setting])
    online("up", "--locked", env={setting: path} if setting.isupper() else {})
    assert online.python(VERSION) == "1.0" and not (online.project / "elsewhere").exists()
    assert (online.project / "own-cache").exists() == (setting == "target")


@pytest.mark.parametrize("setting", ["override", "exclude"])
def test_nor_what_the_spec_resolves_to(online, index, setting):
    index.add("alpha", "1.0")
    index.add("alpha", "2.0")
    online.write(*SETTINGS[setting])
    assert f"`{setting}-dependencies`" in online("up", "alpha==1.0", status=1).err


def test_no_deps_in_uv_s_settings_loses_no_dependency(online, index):
    index.add("top", "1.0", "alpha")
    index.add("alpha", "1.0")
    online.write(*SETTINGS["backend"])
    online("up", "top")
    assert online.python(VERSION) == "1.0"


def test_a_local_label_is_not_the_locked_version(online, index):
    index.add("alpha", "1.0")
    online("up", "alpha")
    index.add("alpha", "1.0+cpu")
    for extra in False, True:
        shutil.rmtree(online.project / ".dodai")
        shutil.rmtree(online.home / ".cache")
        with Index() as builds:
            builds.add("alpha", "1.0+cpu")
            env = {"UV_EXTRA_INDEX_URL": builds.address if extra else None}
            online("up", "--locked", env=env, status=3 if extra else 0)
        assert extra or online.python(VERSION) == "1.0"


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ("install --python $P alpha==2.0", "alpha is 2.0, and the lock has 1.0"),
        ("uninstall --python $P alpha", "alpha is not installed"),
        ("install --python $P beta", "beta is installed, and is not in the lock"),
    ],
)
def test_an_installer_that_does_something_else_is_found_out(online, index, slip, words):
    for name, version in ("alpha", "1.0"), ("alpha", "2.0"), ("beta", "1.0"):
        index.add(name, version)
    uv = online.bin / "uv"
    real = uv.resolve()
    uv.unlink()
    uv.write_text(
        f'#!/bin/sh\n{real} "$@" || exit\nP=.dodai/gen/1/bin/python\n'
        f'[ "$2" != install ] || {real} pip {slip}\n'
    )
    uv.chmod(0o755)
    assert words in online("up", "alpha==1.0", status=3).err
    assert not (online.project / ".venv").exists()


@needs_micromamba
def test_conda_s_files_are_held_to_their_hashes_too(online, tmp_path):
    online.env.update(DODAI_CONDA=MICROMAMBA, MAMBA_ROOT_PREFIX=tmp_path / "root")
    with Channel(tmp_path / "channel") as channel:
        channel.add("alpha", "1.0", "python")
        online.env["DODAI_INDEX_CONDA"] = channel.address
        online("up", "alpha", "--installer", "conda")
        assert not online("up", "--json").json["installed"]
        same_size_and_time(online.project / ".venv" / SITE / "alpha.py")
        repaired = online("up").err
    assert "edited alpha.py" in repaired and "copy of alpha differs" in repaired
    assert online.python(VERSION) == "1.0"


@pytest.fixture
def channel(online, tmp_path):
    online.env.update(
        DODAI_CONDA=MICROMAMBA,
        MAMBA_ROOT_PREFIX=tmp_path / "root",
        CONDA_PKGS_DIRS=tmp_path / "packages",
    )
    with Channel(tmp_path / "channel") as served:
        served.add("alpha", "1.0", "python")
        online.env["DODAI_INDEX_CONDA"] = served.address
        yield served


@needs_micromamba
@pytest.mark.slow
@pytest.mark.real
def test_conda_itself_spreads_no_file_of_the_wrong_size(online, channel, tmp_path):
    online.env.update(
        DODAI_CONDA=install(tmp_path / "tool", "conda") / "conda",
        CONDA_NOTIFY_OUTDATED_CONDA="false",
    )
    online("up", "alpha", "--installer", "conda")
    for damage, checks in ("edited", "warn"), ("emptied", "warn"), ("edited", "disabled"):
        DAMAGE[damage](online.project / ".venv" / SITE / "alpha.py")
        assert "copy of alpha differs" in online("up", env={"CONDA_SAFETY_CHECKS": checks}).err
        assert online.python(VERSION) == "1.0"
    shutil.rmtree(tmp_path / "tool")


@needs_micromamba
def test_a_file_that_conda_s_record_omits_is_held_to_the_package_s(online, channel):
    online("up", "alpha", "--installer", "conda")
    (path,) = online.project.glob(".venv/conda-meta/alpha-*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"paths_data": {"paths": []}}))
    os.utime(path, (0, 0))
    append(online.project / ".venv" / SITE / "alpha.py")
    (online.project / ".venv/dodai/files").unlink()
    record = online.project / ".venv/dodai/generation.json"
    record.write_text(re.sub(r"(alpha-.*json)/\d+", r"\1/0", record.read_text()))
    assert "edited alpha.py" in online("list").out


@needs_micromamba
def test_conda_s_link_to_its_library_is_not_site_packages(online, index, channel):
    channel.add("linked", "1.0", "python", files={"lib/python3.1": Path(Path(SITE).parent.name)})
    index.add("beta", "1.0", hashed=True)
    online.write("dodai.yaml", "installer: conda\npackages: {linked: , beta: {provider: wheel}}")
    online("up")
    assert "lib/python3.1/" not in online.read(".venv/dodai/files")
    append(online.project / ".venv" / SITE / "beta/__init__.py")
    assert "(edited beta/__init__.py)" in online("up").err
    online("gc", "--yes")
    assert "patched" in online.read(f".dodai/saved/1-generation-1/{SITE}/beta/__init__.py")


def older(path, text):
    path.write_text(text)
    os.utime(path, (1, 1))


@pytest.mark.parametrize("provider", ["", "source"])
def test_a_local_directory_goes_by_its_contents(online, index, provider):
    for tool in "setuptools", "wheel":
        index.add(tool, "80.0")
    source = directory_of(
        online.project / "src", {**OWN_SOURCE, "own/old.py": "", "own/data.json": "1"}
    )
    online.write("dodai.yaml", f"packages: {{./src: {{provider: {provider}}}}}")
    online("up")
    edits = {
        "own/old.py": lambda path: path.unlink(),
        "own/__init__.py": lambda path: older(path, "EDITION = 2\n"),
        "own/data.json": same_size_and_time,
        "own/new.txt": lambda path: older(path, "new"),
        "own/.hidden": lambda path: older(path, "new"),
    }
    for name, edit in edits.items():
        edit(source / name)
        online("up")
        copy = installed(online, name)
        assert (copy.exists() and copy.read_text()) == (
            (source / name).exists() and (source / name).read_text()
        )
    directory_of(source, {"results/loss.csv": "0.1", "notes.md": ""})
    os.utime(source / "own/__init__.py")
    assert not online("up", "--json").json["installed"]


def test_so_does_a_local_wheel(online):
    name, data = make_wheel("alpha", "1.0", code="edition = 1")
    wheel = online.write(name, data)
    online("up", f"./{name}")
    online.write(name, make_wheel("alpha", "1.0", code="edition = 2")[1])
    os.utime(wheel, (1, 1))
    assert "Hash mismatch" in online("up", "--locked", status=3).err
    assert "reinstalled alpha" in online("up").out
    assert online.python("import alpha; print(alpha.edition)") == "2"


def test_a_build_is_cached_only_after_its_proof(online_torch):
    code = "#include <lack.h>"
    directory_of(online_torch.project / "ext", addon_files(online_torch.build_log, code=code))
    header = online_torch.home / "include/lack.h"
    online_torch.env["CPLUS_INCLUDE_PATH"] = header.parent
    directory_of(header.parent, {header.name: "extern int lacking; int *wanted_too = &lacking;"})
    assert "lacking" in online_torch("up", f"torch=={OLD}", "./ext", status=1).err
    header.write_text("")
    assert not online_torch("up", f"torch=={OLD}", "./ext", "--json").json["builds"][0]["cached"]
    shutil.rmtree(online_torch.project / ".dodai")
    assert online_torch("up", "--json").json["builds"][0]["cached"]


def test_a_build_is_cached_under_the_variables_that_its_scripts_name(online_torch):
    directory_of(online_torch.project / "src", OWN_SOURCE)
    online_torch.write("dodai.yaml", "packages: {./src: {provider: source}}")
    for flavour, other, cached in ("a", "1", False), ("b", "1", False), ("a", "2", True):
        shutil.rmtree(online_torch.project / ".dodai", ignore_errors=True)
        answer = online_torch("up", "--json", env={"OWN_FLAVOUR": flavour, "UNRELATED": other}).json
        assert answer["builds"][0]["cached"] == cached
        assert installed(online_torch, "own/flavour").read_text() == flavour


def test_doctor_sees_lost_modules_in_any_venv(online, index, tmp_path):
    index.add("alpha", "1.0", files={"alpha/part.py": "x = 1\n"}, hashed=True)
    online("up", "alpha", env={"UV_LINK_MODE": "copy"})
    venv = (online.project / ".venv").resolve()
    shutil.rmtree(venv / "dodai")
    append(installed(online, "alpha/part.py"))
    (finding,) = online("doctor", venv, "--json").json["findings"]
    assert (finding["severity"], finding["evidence"]) == ("note", ["edited alpha/part.py"])
    os.truncate(installed(online, "alpha/part.py"), 0)
    (finding,) = online("doctor", venv, "--json").json["findings"]
    assert (finding["severity"], finding["package"]) == ("warning", "alpha")


@pytest.mark.parametrize("commit", [True, False])
def test_what_up_has_called_ready_survives_a_power_cut(online, index, tmp_path, commit):
    index.add("alpha", "1.0")
    index.add("beta", "1.0")
    with Disk(tmp_path) as disk:
        online.project = disk.path / "project"
        online.project.mkdir()
        online.env["UV_CACHE_DIR"] = disk.path / "cache"
        online("up", "alpha")
        online("add", "beta")
        disk.cut_power(commit=commit)
        assert online.python("import alpha, beta; print(beta.__version__)") == "1.0"
        assert "beta" in online.locked and not online("up", "--json").json["installed"]


def test_an_edit_behind_a_symbolic_link_into_the_cache_is_kept(online, index):
    index.add("alpha", "1.0", hashed=True)
    online.env["UV_LINK_MODE"] = "symlink"
    online("up", "alpha")
    (edited,) = online.project.glob(".dodai/gen/1/lib/*/site-packages/alpha/__init__.py")
    edited.write_text("__version__ = 'mine'\n")
    online("up")
    assert online.python("import alpha; print(alpha.__version__)") == "1.0"
    assert "mine" in edited.read_text()
