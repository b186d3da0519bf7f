"""A proof and the bytecode carry over to the next generation, until what they rest on changes."""

import ctypes.util
import os
import re
import shutil
from pathlib import Path

import pytest

from support.channel import SITE, Channel
from support.releases import MICROMAMBA, needs_micromamba

CORE = """
import ctypes, os, helper
try:
    import optional
except ImportError:
    pass
ctypes.CDLL(%r)
"""


@pytest.fixture
def project(online, index, tmp_path):
    """Has installed `core`, which loads a library from outside the environment."""
    online.library = tmp_path / "libown.so"
    name = ctypes.util.find_library("z")
    shutil.copy(next(Path("/usr/lib").glob(f"*/{name}")), online.library)
    for name in "helper", "tables", "optional", "six", "idna":
        index.add(name, "1.0")
    index.add("core", "1.0", "helper", "tables", code=CORE % str(online.library))
    online("up", "core")
    return online


def reused(dodai, *arguments, **options):
    checks = dodai(*arguments, "--json", **options).json["checks"]
    return {check["name"]: check["detail"] for check in checks if "proven" in check["detail"]}


def test_only_what_is_new_is_imported(project):
    result = project("add", "six")
    assert "Checking six on the CPU" in result.err
    assert "imported, as proven in generation 1" in result.out
    assert reused(project, "add", "idna") == {
        "core": "imported, as proven in generation 1",
        "six": "imported, as proven in generation 2",
    }
    assert "Checking" not in project("remove", "six").err


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("helper", {}),
        ("tables", {}),
        ("optional", {}),
        ("overlap", {"helper/extra.py": ""}),
        ("hook", {"hook.pth": "import hook"}),
        ("plugin", {"plugin-2.0.dist-info/entry_points.txt": "[core.backends]\nx = plugin\n"}),
        ("blas", {"blas-2.0.data/data/lib/libblas.so.3": ""}),
    ],
)
def test_a_package_that_it_rests_on_voids_it(project, index, name, files):
    index.add(name, "2.0", files=files)
    assert reused(project, "add", f"{name}==2.0", "--no-doctor") == {}


def test_a_dependency_that_breaks_it_is_found(project, index):
    index.add("optional", "2.0", code="raise RuntimeError('broken')")
    index.add("top", "1.0", "optional==2.0")
    assert "core: RuntimeError: broken" in project("add", "top", status=1).err


def test_a_package_whose_metadata_it_has_read_voids_it(project, index):
    code = "from importlib import metadata\nassert metadata.version('Some_Tool') == '1.0'"
    index.add("picky", "1.0", code=code)
    for version in "1.0", "2.0":
        index.add("some-tool", version)
    project("add", "picky", "some-tool==1.0")
    assert "picky: AssertionError" in project("add", "some-tool==2.0", status=1).err


def test_a_program_that_leaves_voids_it(project, index):
    index.add("tool", "1.0", files={"tool-1.0.data/scripts/own-tool": "#!/bin/sh\n"})
    index.add("caller", "1.0", code="import subprocess; subprocess.run(['own-tool'])")
    assert "core" in reused(project, "add", "tool", "caller")
    assert "caller: FileNotFoundError" in project("remove", "tool", status=1).err


@pytest.mark.parametrize(
    ("call", "stands"),
    [
        ("list(importlib.metadata.distributions())", False),
        ("list(pkgutil.iter_modules())", False),
        ("importlib.metadata.entry_points(group='lister')", True),
    ],
)
def test_an_import_that_lists_all_packages_rests_on_all(online, index, call, stands):
    index.add("lister", "1.0", code=f"import importlib.metadata, pkgutil; {call}")
    index.add("six", "1.0")
    online("up", "lister")
    assert ("lister" in reused(online, "add", "six")) == stands


def test_the_machine_and_the_variables_void_it(project, host, tmp_path):
    def stands(**variables):
        verb = "remove" if "six" in project.locked else "add"
        return "core" in reused(project, verb, "six", env={**kept, **variables})

    def voids(**variables):
        """The change voids the proof, and the one that replaces it stands again."""
        kept.update(variables)
        return not stands() and stands()

    kept = {}
    shutil.copy(project.library, tmp_path / "copy")
    (tmp_path / "copy").replace(project.library)
    assert voids()
    assert voids(CUDA_VISIBLE_DEVICES="1")
    assert voids(LD_LIBRARY_PATH=project.bin)
    (project.bin / "libnew.so").touch()
    assert voids()
    host.with_gpu()
    assert voids()
    host.with_gpu(driver="570.86.15")
    assert voids()
    project.write("dodai.yaml", project.read("dodai.yaml") + "env: {MODE: fast}\n")
    assert voids()
    next(project.project.glob(".venv/lib/*/site-packages/tables/__init__.py")).unlink()
    assert voids()
    assert not stands(PYTHONPATH=tmp_path) and not stands(PYTHONPATH=tmp_path)


@pytest.mark.parametrize("mode", ["hardlink", "copy"])
def test_bytecode_carries_over(project, index, mode):
    for source in project.project.glob(".venv/lib/*/site-packages/*/__init__.py"):
        os.utime(source, (0, 0))  # so that a copy has another time, even within a second
    project.python("import core")
    project("add", "six", env={"UV_LINK_MODE": mode})
    trace = project("run", "--", "python", "-v", "-c", "import core; print(core.__file__)")
    assert "/gen/2/" in trace.out
    assert re.search(r"gen/2/\S*/core/__pycache__/\S* matches", trace.err)
    index.add("helper", "2.0")
    project("add", "helper==2.0", env={"UV_LINK_MODE": mode})
    assert project.python("import helper; print(helper.__version__)") == "2.0"


def test_no_bytecode_carries_over_to_other_code_of_the_same_size(project, index):
    for version in "12":
        index.add("owner", f"{version}.0", files={"lone.py": f"EDITION = {version}\n"})
        project("add", f"owner=={version}.0")
        assert project.python("import lone; print(lone.EDITION)") == version


@pytest.fixture
def channel(online, tmp_path):
    online.env.update(DODAI_CONDA=MICROMAMBA, MAMBA_ROOT_PREFIX=tmp_path / "root")
    with Channel(tmp_path / "channel") as served:
        online.env["DODAI_INDEX_CONDA"] = served.address
        yield served


@needs_micromamba
def test_bytecode_carries_over_under_conda(online, channel):
    for name in "alpha", "beta":
        channel.add(name, "1.0", "python")
    online("up", "alpha", "--installer", "conda")
    online.python("import alpha")
    online("add", "beta")
    old, new = online.project.glob(f".dodai/gen/*/{SITE}/__pycache__/alpha.*.pyc")
    assert old.samefile(new)


@needs_micromamba
def test_a_lone_module_of_conda_s_is_imported(online, channel):
    """Its metadata names the directory that it was built from, as a local package's does."""
    info = f"{SITE}/lone-1.0.dist-info"
    files = {
        f"{SITE}/lone.py": "raise RuntimeError('broken')",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: lone\nVersion: 1.0\n",
        f"{info}/INSTALLER": "conda\n",
        f"{info}/direct_url.json": '{"dir_info": {}, "url": "file:///build/work"}',
        f"{info}/RECORD": "lone.py,,\nlone-1.0.dist-info/direct_url.json,,\n",
    }
    channel.add("lone", "1.0", "python", files=files)
    assert (
        "lone: RuntimeError: broken" in online("up", "lone", "--installer", "conda", status=1).err
    )


@pytest.mark.parametrize("requirement", ["helper>=2", "helper"])
def test_what_is_installed_ahead_gives_way_to_the_resolution(project, index, requirement):
    """`add` installs the locked packages while it resolves, but may then drop or move some."""
    index.add("helper", "2.0", "six")
    index.add("top", "1.0", requirement)
    project("add", "top")
    versions = "import helper, top; print(helper.__version__)"
    assert project.python(versions) == project.locked["helper"]
    assert ("six" in project.locked) == (requirement == "helper>=2")
    assert not project("up", "--json").json["installed"]
