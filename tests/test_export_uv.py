"""`export uv` and `export pylock`, proven by installing them with uv and pip."""

import platform
import subprocess
import sys
import tomllib

import pytest

from support.index import Index
from support.package import commit
from test_lock_agreement import package_at

ARCH = platform.machine()
PROJECT = f"""[project]
name = "app"
version = "1.0"
requires-python = "=={sys.version_info.major}.{sys.version_info.minor}.*"
dependencies = [%s]
"""
TARGETS = f"""targets:
  old: {{gpu: A100, driver: 535.104, arch: {ARCH}}}
  laptop: {{arch: {ARCH}}}
"""


def run(dodai, *words, **variables):
    done = subprocess.run(
        words, cwd=dodai.project, env=dodai.variables(**variables), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def uv_version_of(dodai, module, *options):
    code = f"import {module}; print({module}.__version__)"
    return run(dodai, "uv", "run", "--python", sys.executable, *options, "python", "-c", code)


@pytest.mark.parametrize("is_locked", [False, True])
def test_uv_takes_each_targets_build(online, vendor, is_locked):
    online.write("dodai.yaml", "packages: [fakeflow]\n" + TARGETS)
    if is_locked:
        online("lock")
    tables = online("export", "uv").out
    assert "--extra old" in tables and "--extra laptop" in tables
    online.write("pyproject.toml", PROJECT % '"fakeflow"' + tables)
    assert uv_version_of(online, "fakeflow", "--extra", "old") == "3.0.0+cu126"
    assert uv_version_of(online, "fakeflow", "--extra", "laptop") == "3.0.0+cpu"


def test_one_target_needs_no_extra_even_for_a_dependency(online, index, vendor):
    index.add("top", "1.0", "fakeflow")
    online("lock", "top")
    tables = online("export", "uv").out
    assert "project" not in tomllib.loads(tables)
    online.write("pyproject.toml", PROJECT % '"top"' + tables)
    assert uv_version_of(online, "fakeflow") == "3.0.0+cpu"


@pytest.fixture
def private(online, index):
    index.add("corp", "9.0")
    with Index() as served:
        served.password = "s3cr3t-value"
        served.add("corp", "1.0")
        address = served.address.replace("://", "://user:${TOKEN}@")
        spec = f'packages: {{corp: {{index: own}}}}\nindexes: {{own: "{address}"}}\n'
        online.write("dodai.yaml", spec)
        online.env["TOKEN"] = served.password
        yield served


def test_a_private_package_stays_private(online, private):
    online("lock")
    tables, pylock = (online("export", name).out for name in ("uv", "pylock"))
    assert private.password not in tables + pylock and "TOKEN" not in tables + pylock
    assert f"{private.origin}/files/corp-1.0" in pylock
    online.write("pyproject.toml", PROJECT % '"corp"' + tables)
    online.env.update(UV_INDEX_OWN_USERNAME="user", UV_INDEX_OWN_PASSWORD=private.password)
    assert uv_version_of(online, "corp") == "1.0"


def test_the_origin_of_a_dependency_and_of_another_targets_package(online, index, private):
    index.add("top", "1.0", "corp", "own")
    index.add("own", "9.0")
    package_at(online.project / "own")
    indexes = online.read("dodai.yaml").splitlines()[1]
    targets = f"targets: {{a: {{arch: {ARCH}}}, b: {{packages: {{corp: {{index: own}}}}}}}}"
    online.write("dodai.yaml", f"packages: [top, own @ ./own]\n{targets}\n{indexes}\n")
    online("lock")
    online.write("pyproject.toml", PROJECT % '"top"' + online("export", "uv").out)
    online.env.update(UV_INDEX_OWN_USERNAME="user", UV_INDEX_OWN_PASSWORD=private.password)
    run(online, "uv", "lock", "--python", sys.executable)
    locked = {it["name"]: it["version"] for it in tomllib.loads(online.read("uv.lock"))["package"]}
    assert (locked["corp"], locked["own"]) == ("1.0", "1.0")


def test_what_the_tables_cannot_keep_private_is_said(online, index, private):
    package_at(online.project / "own")
    online.write("dodai.yaml", "packages: [./own]")
    assert "lack the spec's source of ./own" in online("export", "uv").err
    default = private.address.replace("://", "://user:${TOKEN}@")
    online.write(
        "dodai.yaml",
        f"packages: [corp]\nindexes: {{default: '{default}', extra: '{index.address}'}}",
    )
    online("lock")
    assert "both `default` and `extra`" in online("export", "uv", status=2).err


@pytest.mark.parametrize(
    "keys",
    [
        "constraints: [six<2]\noverrides: [corp @ ./corp]",
        "exclude-newer: 2024-01-01\npackages: [./corp]",
        "overrides: ['six<2; python_version < \"3.9\"']\ntargets: {a: {packages: [idna<2]}, b: {}}",
    ],
    ids=["bounds", "a day and a directory", "a target's own"],
)
def test_uv_resolves_what_dodai_has_locked(online, index, keys):
    index.add("top", "1.0", "six", "corp")
    for name in "six", "idna", "corp":
        index.add(name, "1.0")
        index.add(name, "2.0")
    index.uploaded["six-2.0-py3-none-any.whl"] = "2025-01-01"
    package_at(online.project / "corp", name="corp")
    online.write("pyproject.toml", PROJECT % '"top"')
    online.write("dodai.yaml", f"from: pyproject.toml\n{keys}")
    online("lock")
    online.write("pyproject.toml", PROJECT % '"top"' + online("export", "uv").out)
    run(online, "uv", "lock", "--python", sys.executable)
    theirs = {it["name"]: it["version"] for it in tomllib.loads(online.read("uv.lock"))["package"]}
    ours = online.lock["targets"]["a"] if "targets" in keys else online.lock
    versions = {it["name"]: it.get("version", "1.0") for it in ours["packages"]}
    assert {**theirs, "pip": "25.0"} == {**versions, "app": "1.0"}


def test_a_requirements_file_is_clear_about_what_it_cannot_hold(online, index):
    index.add("top", "1.0", "corp")
    package_at(online.project / "corp", name="corp")
    online.write("dodai.yaml", "packages: [corp]\nconstraints: [corp @ ./corp]")
    assert '"corp" = { path = "./corp" }' in online("export", "uv").out
    assert "which corp is meant" in online("export", "requirements", status=2).err
    online.write("dodai.yaml", "packages: [top]\noverrides: [corp; os_name == 'nt']")
    assert "overrides" in online("export", "requirements", status=2).err
    online("lock")
    assert "# Install with --no-deps" in online("export", "requirements").out


def test_a_token_in_a_files_address_is_refused(online, private):
    private.files_query = f"?key={private.password}"
    result = online("export", "pylock", status=2)
    assert "holds a secret" in result.err and private.password not in result.out + result.err


def test_pylock_installs_what_is_locked(online, index, vendor, tmp_path):
    index.add("six", "1.0")
    package_at(online.project / "own", needs=["six"])
    repository = package_at(tmp_path / "repository", name="tool")
    commit(repository)
    online("lock", "fakeflow", "./own", f"tool @ git+file://{repository}")
    index.add("six", "2.0")
    online("export", "pylock", "-o", "deploy")
    run(online, "uv", "venv", "--python", sys.executable, "fresh")
    closed = {"UV_DEFAULT_INDEX": "http://127.0.0.1:9/simple"}
    run(online, "uv", "pip", "install", "-p", "fresh", "-r", "deploy/pylock.toml", **closed)
    code = "import fakeflow, six, own, tool; print(fakeflow.__version__, six.__version__)"
    assert run(online, "fresh/bin/python", "-c", code) == "3.0.0+cpu 1.0"


@pytest.mark.real
def test_pip_installs_a_pylock(online, index, vendor, tmp_path):
    words = ["uv", "pip", "install", "-q", "-p", sys.executable, "--target", tmp_path / "pip"]
    subprocess.run([*words, "pip==26.1"], check=True)
    index.add("six", "1.0")
    online.write("pylock.toml", online("export", "pylock", "fakeflow", "six").out)
    assert not (online.project / "dodai.lock").exists()
    words = [sys.executable, "-m", "pip", "install", "--target", "site", "-r", "pylock.toml"]
    run(online, *words, PYTHONPATH=tmp_path / "pip")
    code = "import fakeflow, six; print(fakeflow.__version__)"
    assert run(online, sys.executable, "-c", code, PYTHONPATH="site") == "3.0.0+cpu"


@pytest.mark.parametrize("name", ["uv", "pylock"])
def test_conda_is_refused(dodai, name):
    assert "conda" in dodai("export", name, "numpy", "--installer", "conda", status=2).err
