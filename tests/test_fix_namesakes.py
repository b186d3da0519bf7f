"""`fix` and the search for releases neither install nor run a namesake of a private package."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.index import Index, record_row
from support.minitorch import OLD as OLD_TORCH
from support.minitorch import addon_files, directory_of, publish_source
from support.repair import BrokenVenv

OLD, USES_OLD = "download = 1", "from hub import download"


@pytest.fixture
def private():
    with Index() as served:
        yield served


@pytest.fixture
def mark(tmp_path):
    """The file that a namesake makes when it is imported."""
    return tmp_path / "imported"


def namesake_add(index, mark, name, version):
    index.add(name, version, code=f"{OLD}\nopen({str(mark)!r}, 'w').close()")


def venv_from(dodai, index, *packages, with_pip=False):
    """Installs packages from an index of which no file or setting tells afterwards."""
    path = dodai.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
    if with_pip:
        (site,) = path.glob("lib/*/site-packages")
        for part in Path(sysconfig.get_path("purelib")).glob("pip*"):
            shutil.copytree(part, site / part.name)
    command = ["uv", "pip", "install", "--no-deps", "--python", path / "bin/python", *packages]
    subprocess.run(command, env=dodai.variables(UV_DEFAULT_INDEX=index.address), check=True)
    return path


def version_of(venv, name):
    (info,) = venv.glob(f"lib/*/*/{name}-*.dist-info")
    return info.stem.split("-")[1]


@pytest.mark.parametrize("name", ["app", "hub"])
def test_the_search_leaves_a_release_that_no_index_has(online, index, private, mark, name):
    private.add("app", "1.0", "hub", code=USES_OLD)
    private.add("hub", "1.0")
    namesake_add(index, mark, name, "99.0")
    venv = venv_from(online, private, "app", "hub")
    said = online("fix", "-y", venv, status=1).out
    assert not mark.exists() and version_of(venv, name) == "1.0"
    assert f"no index has {name} 1.0" in " ".join(said.split())


@pytest.mark.parametrize("with_pip", [False, True], ids=["uv", "pip"])
def test_a_remedy_leaves_a_release_that_no_index_has(online, index, private, mark, with_pip):
    private.add("app", "1.0", "hub>=2", code=USES_OLD)
    private.add("hub", "1.0")
    namesake_add(index, mark, "hub", "99.0")
    online.env["PIP_INDEX_URL"] = index.address
    venv = venv_from(online, private, "app", "hub", with_pip=with_pip)
    result = online("fix", "-y", venv, status=1)
    assert not mark.exists() and version_of(venv, "hub") == "1.0"
    assert "no index has hub 1.0" in " ".join((result.out + result.err).split())


@pytest.mark.parametrize("setting", ["UV_INDEX", "uv.toml", "PIP_FIND_LINKS"])
def test_pip_does_not_pass_over_a_private_index(online, index, private, mark, setting):
    index.add("app", "1.0", "hub", code=USES_OLD)
    private.add("hub", "1.0", code=OLD)
    namesake_add(index, mark, "hub", "99.0")
    venv = venv_from(online, index, "app", with_pip=True)
    online.env["PIP_INDEX_URL"] = index.address
    if setting == "uv.toml":
        online.write(setting, f'[[index]]\nurl = "{private.address}"\n')
    else:
        online.env[setting] = private.address + "/hub/" * ("LINKS" in setting)
    online("fix", "-y", venv)
    assert not mark.exists() and version_of(venv, "hub") == "1.0"


def page_tie_write(dodai, private):
    tie = "packages: {app: '', hub: {index: own}}"
    dodai.write("dodai.yaml", f"{tie}\nindexes: {{own: 'links+{private.address}/hub/'}}\n")


@pytest.mark.parametrize("command", ["fix", "up"])
def test_a_tie_to_a_page_of_links_binds_the_search(online, index, private, mark, command):
    for served in index, private:
        served.add("app", "1.0", "hub", code=USES_OLD)
    private.add("hub", "1.0", code=OLD)
    private.add("hub", "2.0")
    namesake_add(index, mark, "hub", "1.0")
    page_tie_write(online, private)
    if command == "fix":
        online("fix", "-y", venv_from(online, private, "app", "hub"))
    else:
        online("up")
    assert not mark.exists() and version_of(online.project / ".venv", "hub") == "1.0"


def test_a_tie_to_a_page_of_links_binds_a_remedy(online, index, private, mark):
    index.add("app", "1.0", "hub", code=USES_OLD)
    private.add("hub", "1.0", code=OLD)
    namesake_add(index, mark, "hub", "99.0")
    page_tie_write(online, private)
    venv = venv_from(online, index, "app")
    online("fix", "-y", venv)
    assert not mark.exists() and version_of(venv, "hub") == "1.0"


def test_a_trial_brings_along_no_package_whose_hashes_are_pinned(online, index, mark):
    index.add("app", "1.0", "hub", code=USES_OLD)
    index.add("hub", "1.0", "corp", code="from corp import download")
    index.add("hub", "2.0")
    namesake_add(index, mark, "corp", "1.0")
    online.write("requirements.txt", f"corp==1.0 --hash=sha256:{'0' * 64}")
    online("fix", "-n", venv_from(online, index, "app", "hub"), status=None)
    assert not mark.exists()


def test_a_namesake_of_the_same_version_is_not_reinstalled(online, index, private, mark):
    online.env["UV_DEFAULT_INDEX"] = private.address
    broken = BrokenVenv(online, private, online.project / "env")
    online.env.update(UV_DEFAULT_INDEX=index.address, PIP_INDEX_URL=index.address)
    index.add("ext", "1.0", code=f"open({str(mark)!r}, 'w').close()", hashed=True)
    result = online("fix", "-y", broken.path, status=1)
    assert "ext 1.0 has other code" in " ".join((result.out + result.err).split())
    assert not mark.exists() and broken.contents() == broken.before
    online("fix", "-y", broken.path, env={"PIP_EXTRA_INDEX_URL": private.address})


@pytest.mark.parametrize("is_own", [False, True], ids=["a namesake", "another build"])
def test_the_search_goes_by_the_code_of_the_same_version(online, index, private, is_own):
    for served in index, private:
        served.add("app", "1.0", "hub", code=USES_OLD)
        files = {"hub/_version.py": f"HOST = {served.origin!r}"}
        served.add(
            "hub", "1.0", code=f"OWN = {is_own or served is private}", files=files, hashed=True
        )
    index.add("hub", "2.0", code=OLD)
    venv = venv_from(online, private, "app", "hub")
    online("fix", "-y", venv, status=0 if is_own else 1)
    assert version_of(venv, "hub") == ("2.0" if is_own else "1.0")


def summarized(text):
    metadata = f"Metadata-Version: 2.1\nName: hub\nVersion: 1.0\nSummary: {text}\n"
    return {"hub-1.0.dist-info/METADATA": metadata}


@pytest.mark.parametrize(
    ("own", "public", "tag"),
    [
        ({"hub/a.py": "patched = 1"}, {"hub/a.py": "a = 1"}, "py2.py3-none-any"),
        ({"hub/a.json": "1"}, {"hub/a.json": "2"}, "py3-none-any"),
        (summarized("ours"), summarized("theirs"), "py2.py3-none-any"),
        ({"hub/a.py": "patched = 1"}, {"hub/a.py": "a = 1"}, None),
    ],
    ids=["patched code", "patched data", "no code differs", "a public source"],
)
def test_a_patched_copy_stays(online, index, private, own, public, tag):
    for served in index, private:
        served.add("app", "1.0", "hub", code=USES_OLD)
    private.add("hub", "1.0", files=own, hashed=True)
    if tag:
        index.add("hub", "1.0", files=public, hashed=True, tag=tag)
    else:
        publish_source(index, "hub", {**public, "hub/__init__.py": "__version__ = '1.0'\n\n"})
    index.add("hub", "2.0", code=OLD)
    venv = venv_from(online, private, "app", "hub")
    online("fix", "-y", venv, status=1)
    assert version_of(venv, "hub") == "1.0"


@pytest.mark.parametrize("is_own", [False, True], ids=["a namesake", "its own"])
def test_only_its_own_source_is_built(online_torch, index, private, tmp_path, is_own):
    files = addon_files(online_torch.build_log, static=True)
    venv = venv_from(online_torch, index, f"torch=={OLD_TORCH}", "setuptools", "wheel")
    pip = ["uv", "pip", "install", "--python", venv / "bin/python"]
    variables = online_torch.variables(CXX="g++", LDFLAGS="")
    source = directory_of(tmp_path / "source", files)
    subprocess.run([*pip, "--no-build-isolation", source], env=variables, check=True)
    subprocess.run([*pip, "lightning"], env=variables, check=True)
    # As if it had come from an index, with a module of Python beside its library.
    (info,) = venv.glob("lib/*/*/addon-1.0.dist-info")
    (info / "direct_url.json").unlink()
    (info.parent / "addon_tools.py").write_text(OLD)
    with open(info / "RECORD", "a") as record:
        record.write(record_row("addon_tools.py", OLD, hashed=True))
    publish_source(index, "addon", {**files, "addon_tools.py": OLD if is_own else "other = 1"})
    online_torch("fix", "-y", "--keep", "torch", venv, status=0 if is_own else None)
    assert len(online_torch.builds()) == 1 + is_own
