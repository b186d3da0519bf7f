"""`run` and `shell` in environments of other tools, and dodai's own `.venv` in a git repository."""

import shutil
import subprocess
import sys

import pytest

PREFIX = "import sys; print(sys.prefix)"


def make_venv(path):
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, path], check=True)
    return str(path)


@pytest.fixture
def uvs(dodai):
    return make_venv(dodai.project / ".venv")


def test_the_nearest_venv_is_used(dodai, uvs):
    below = dodai.write("src/deep/x", "").parent
    assert dodai.python(PREFIX) == dodai.python(PREFIX, cwd=below) == uvs


def test_an_active_one_goes_first_and_a_named_one_before_that(dodai, uvs, tmp_path):
    active = {"VIRTUAL_ENV": make_venv(tmp_path / "active")}
    result = dodai("run", "python", "-c", PREFIX, env=active)
    assert result.out.strip() == active["VIRTUAL_ENV"] and f"`--env {uvs}`" in result.err
    assert dodai("run", "--env", ".venv", "python", "-c", PREFIX, env=active).out.strip() == uvs


def test_a_project_gets_no_other_environment_than_its_own(online, index, tmp_path):
    active = {"VIRTUAL_ENV": make_venv(tmp_path / "active")}
    online.write("dodai.yaml", "packages: [six]\nenv: {MARK: mine}")
    assert "`dodai up`" in online("run", "python", env=active, status=2).err
    index.add("six", "1.0")
    online("up")
    assert "/.dodai/gen/" in online.python(PREFIX, env=active)
    elsewhere = online("run", "--env", online.project, "printenv", "MARK", cwd=tmp_path)
    assert elsewhere.out == "mine\n"


def test_a_nearer_venv_inside_a_project_is_mentioned(online, index):
    index.add("six", "1.0")
    online("up", "six")
    inner = online.write("inner/x", "").parent
    assert online("run", "true", cwd=inner).err == ""
    venv = make_venv(inner / ".venv")
    assert f"`--env {venv}`" in online("run", "true", cwd=inner).err


def test_a_directory_named_like_the_state_is_no_project(dodai, uvs):
    (dodai.project.parent / ".dodai").mkdir()
    assert dodai.python(PREFIX) == uvs


def test_the_systems_python_is_never_started_in_its_place(dodai, uvs):
    dodai.write("../bin/tool", f"#!{sys.executable}\n").chmod(0o755)
    assert "runs on another Python" in dodai("run", "tool", status=127).err


@pytest.mark.parametrize("name", ["original", "the original"])
def test_a_copy_s_scripts_do_not_start_the_original_s_python(online, index, name):
    scripts = {"tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n"}
    index.add("tool", "1.0", code="main = print", files=scripts)
    original = make_venv(online.project / name)
    install = ["uv", "pip", "install", "--quiet", "--python", original, "tool"]
    subprocess.run(install, env=online.variables(), check=True)
    shutil.copytree(original, online.project / ".venv", symlinks=True)
    online("run", "--env", original, "tool")
    online("run", "python", "-c", "import tool")
    assert f"{original}/bin/python" in " ".join(online("run", "tool", status=127).err.split())
    assert "tool would start another Python" in online("shell", env={"SHELL": "/bin/sh"}).err
    assert "No fault" in online("doctor", original).out

    def finding():
        (found,) = online("doctor", ".venv", "--json", status=None).json["findings"]
        assert found["cause"] == "environment-moved" and len(found["evidence"]) == 2
        return found["message"]

    assert f"{original}, which is another" in finding()
    shutil.rmtree(original)
    assert f"{original}, which is gone" in finding()


def test_a_named_python_is_not_replaced_by_one_beside_it(dodai):
    programs = {f"python{it}": f"#!/bin/sh\necho {it}" for it in ("3.10", "3.12")}
    programs["pip"] = f"#!{dodai.project}/bin/python3\n"
    for name, text in programs.items():
        dodai.write(f"bin/{name}", text).chmod(0o755)
    (dodai.project / "bin/python3").symlink_to("python3.10")
    assert dodai("run", "--env", "bin/python3.10", "python3").out == "3.10\n"
    assert dodai("run", "--env", "bin/python3.12", "python3.12").out == "3.12\n"
    for name in "python3", "pip":
        assert "write `python3.12`" in dodai("run", "--env", "bin/python3.12", name, status=127).err


@pytest.mark.skipif(not shutil.which("mpirun"), reason="no mpirun")
def test_ranks_start_in_it(dodai, uvs):
    assert dodai("run", "-q", "-np", "2", "python", "-c", PREFIX).out.split() == [uvs, uvs]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_enters_it_and_leaves_nothing_there(dodai, uvs, shell):
    before = sorted((dodai.project / ".venv").rglob("*"))
    with dodai.write("typed", f"python -Bc '{PREFIX}'\n").open() as typed:
        assert uvs in dodai("shell", stdin=typed, env={"SHELL": shutil.which(shell)}).out
    assert sorted((dodai.project / ".venv").rglob("*")) == before


@pytest.mark.parametrize(("ignored", "added"), [(".venv/", ".venv\n"), (".venv", "")])
def test_the_link_does_not_show_in_git_status(online, index, ignored, added):
    def git(*words):
        return subprocess.check_output(["git", "-C", online.project, *words], text=True)

    git("init", "--quiet")
    online.write(".gitignore", ignored)
    online.write(".git/info/exclude", "mine\n")
    index.add("six", "1.0")
    index.add("seven", "1.0")
    online("up", "six")
    online("add", "seven")
    assert git("status", "--short").split()[1::2] == [".gitignore", "dodai.lock", "dodai.yaml"]
    assert online.read(".git/info/exclude") == "mine\n" + added
