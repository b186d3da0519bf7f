"""A spec's `from`: the user's file stays the source, and means what it means to uv."""

import json
import shutil
import subprocess
import tomllib

import pytest

from support.package import PROJECT_TABLE, commit, package_write
from support.plans import Plan, refusal
from support.server import PrivateServer


@pytest.fixture
def user(online, index):
    """`fussy` needs the older `base`."""
    for name in "alpha", "beta", "gamma", "delta", "base":
        index.add(name, "1.0")
        index.add(name, "2.0")
    index.add("fussy", "1.0", "base<2")
    return online


def uv(dodai, *arguments):
    variables = dodai.variables(UV_PROJECT_ENVIRONMENT=dodai.home / "of-uv")
    done = subprocess.run(
        ["uv", *arguments], cwd=dodai.project, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheels(dodai, *arguments):
    return Plan(dodai, "--offline", *arguments).wheels


def test_an_edit_of_the_file_or_an_include_outdates_the_lock(user):
    user.write("requirements.txt", "alpha\n-r more/base.txt\n")
    user.write("more/base.txt", "beta<2\n")
    assert "the packages are those of requirements.txt" in user("up").err
    spec = user.read("dodai.yaml")
    assert spec.endswith("\nfrom: requirements.txt\n")

    user.write("requirements.txt", "# A comment asks for nothing.\nalpha\n-r more/base.txt\n")
    assert user("up", "--locked").err == ""
    user.write("more/base.txt", "beta\ngamma\n")
    assert "requirements.txt or dodai.yaml now asks" in user("up", "--locked", status=1).err
    assert "asks for something else" in user("run", "true", cwd=user.project / "more").err
    user("up")
    assert user.locked == {"alpha": "2.0", "beta": "1.0", "gamma": "2.0", "pip": "25.0"}
    assert user.read("dodai.yaml") == spec


@pytest.mark.parametrize(
    ("files", "followed"),
    [
        ({"pyproject.toml": "project.dependencies = ['a']", "requirements.txt": "b"}, ["a"]),
        ({"pyproject.toml": "[tool.ruff]", "requirements.txt": "b"}, ["b"]),
        ({"environment.yml": "dependencies: [pip: [c]]"}, ["c"]),
        ({"pyproject.toml": "dependency-groups.dev = ['d']"}, ["d"]),
        ({"dodai.yaml": "packages: [e]", "requirements.txt": "b"}, ["e"]),
    ],
)
def test_which_file_a_bare_command_follows(dodai, files, followed):
    for name, text in files.items():
        dodai.write(name, text)
    assert wheels(dodai) == followed


def test_named_packages_start_a_project_of_their_own(dodai):
    dodai.write("requirements.txt", "alpha\n")
    plan = Plan(dodai, "--offline", "beta")
    assert plan.wheels == ["beta"] and "requirements.txt is not read" in plan.notes


@pytest.mark.parametrize(
    ("keys", "items"),
    [
        ("packages: [gamma]", ["alpha[x]<2", "beta==1", "gamma"]),
        ("packages: {alpha: '>=2'}", ["alpha[x]>=2", "beta==1"]),
        ("packages: {beta: {import: no}}", ["alpha[x]<2", "beta==1"]),
        ("without: [Alpha]", ["beta==1"]),
        ("overrides: {beta: '>=2'}", ["alpha[x]<2", "beta>=2"]),
        ("overrides: [\"beta; sys_platform == 'never'\"]", ["alpha[x]<2"]),
    ],
)
def test_keys_beside_from(dodai, keys, items):
    dodai.write("r.txt", "alpha[x]<2\nbeta==1\n")
    dodai.write("dodai.yaml", f"from: r.txt\n{keys}\n")
    assert wheels(dodai) == items


def test_settings_and_indexes_beside_from(dodai):
    dodai.write("r.txt", "--extra-index-url https://a.example.org\npython==3.10.*\nalpha\n")
    dodai.write("dodai.yaml", "from: r.txt\npython: 3.11\nindexes: {extra: https://b.example.org}")
    plan = Plan(dodai, "--offline")
    assert plan.version("python") == "3.11"
    addresses = [index["address"] for index in plan.of_steps("wheel", "indexes")]
    assert addresses == ["https://b.example.org", "https://a.example.org"]


def test_python_version_counts_where_the_project_admits_it(dodai):
    dodai.write("pyproject.toml", "[project]\nrequires-python = '>=3.10'\ndependencies = ['a']")
    for pinned, chosen in ("# for pyenv\n3.10.4\n", "3.10"), ("3.9", "3.12"), ("my-env", "3.12"):
        dodai.write(".python-version", pinned)
        assert Plan(dodai, "--offline", "--os", "ubuntu24.04").version("python") == chosen


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("from: absent.txt", "dodai.yaml:1: `from` names absent.txt, and there is no such file"),
        ("from: dodai.yaml", "it is no conda environment file"),
        ("from: [r.txt]", "must be a single value"),
        ("groups: [dev]", "there is no `from`"),
        ("from: r.txt\ngroups: [dev]", "only a pyproject.toml has groups"),
        ("from: pyproject.toml\ngroups: [trian]", "did you mean `train`"),
        ("from: r.txt\npackages: [corp==2]", "r.txt takes corp from a source of its own"),
        ("from: r.txt\nindexes: {private: 'https://example.org'}", "unknown key `private`"),
        ("overrides: [cuda==12]", "needs the name of a Python package"),
    ],
)
def test_a_mistake_is_explained(dodai, spec, words):
    dodai.write("r.txt", "corp @ https://example.org/corp.zip\n")
    dodai.write("pyproject.toml", "dependency-groups.train = []")
    dodai.write("dodai.yaml", spec)
    assert words in refusal(dodai)


GROUPS = """dependencies = ["alpha"]
[project.optional-dependencies]
Fast_Path = ["beta<2"]
all = ["own[fast-path]", "fussy"]
[dependency-groups]
dev = [{include-group = "test"}]
test = ["gamma"]
docs = ["delta"]
"""
OVERRIDE = 'dependencies = ["fussy", "alpha<2"]\n[tool.uv]\n'


@pytest.mark.parametrize(
    ("text", "groups", "options"),
    [
        (GROUPS, None, ""),
        (GROUPS, "[all, docs]", "--no-default-groups --extra all --group docs"),
        (GROUPS + '[tool.uv]\ndefault-groups = ["docs"]\npackage = false', None, ""),
        (OVERRIDE + 'override-dependencies = ["base>=2", "alpha>=2", "delta"]', None, ""),
        (OVERRIDE + "override-dependencies = [\"base; sys_platform == 'never'\"]", None, ""),
    ],
    ids=["defaults", "chosen", "no-package", "override", "never"],
)
def test_the_environment_is_that_of_uv_sync(user, text, groups, options):
    package_write(user.project, text)
    user.write("dodai.yaml", f"from: pyproject.toml\ngroups: {groups or ''}\n")
    user("up")
    uv(user, "sync", *options.split())
    ours, theirs = (
        [
            each
            for each in json.loads(uv(user, "pip", "list", "--format=json", "--python", env))
            if each["name"] != "pip"
        ]
        for env in (user.project / ".venv", user.home / "of-uv")
    )
    assert ours == theirs and len(ours) > 1


def test_an_override_in_dodai_yaml_travels_with_the_lock(user):
    user.write("dodai.yaml", "packages: [fussy]\noverrides: {base: '>=2'}\n")
    user("up")
    assert user.locked["base"] == "2.0" and user.lock["overridden"] == ["fussy needs base"]
    user.write("dodai.yaml", "packages: [fussy]\nconstraints: {base: '>=2'}\n")
    assert "out of date" in user("up", "--locked", status=1).err


def test_an_override_leaves_the_solver_s_build_in_place(online, vendor):
    online.write("dodai.yaml", "packages: [fakeflow<3]\noverrides: {fakeflow: '>=3'}\n")
    online("up")
    assert online.locked["fakeflow"] == "3.0.0+cpu"


def test_the_project_is_editable_and_dodai_yaml_overrides_its_requirements(user):
    package_write(user.project, 'dependencies = ["alpha<2"]\n')
    user.write("dodai.yaml", "from: pyproject.toml\npackages: [alpha==2.0]\n")
    user("up")
    user.write("src/own/__init__.py", "EDITION = 2  # longer, or bytecode of this second stands\n")
    code = "import alpha, own; print(alpha.__version__, own.EDITION)"
    inside = user("run", "--", "python", "-c", code, cwd=user.project / "src")
    assert (inside.out, inside.err) == ("2.0 2\n", "")
    assert not user("up", "--json").json["installed"]


@pytest.mark.parametrize("lock", [pytest.param("uv.lock", marks=pytest.mark.slow), "pylock.toml"])
def test_another_lock_is_followed_whenever_it_changes(user, index, lock):
    def relock(*options):
        uv(user, "lock", *options)
        if lock == "pylock.toml":
            uv(user, "export", "-o", lock)
            (user.project / "uv.lock").unlink()

    user.write("pyproject.toml", f'{PROJECT_TABLE}dependencies = ["alpha", "fussy"]\n')
    relock("--upgrade-package", "alpha==1.0")
    assert f"the versions are those of {lock}" in user("up", "-f", lock).err
    assert user.locked["alpha"] == "1.0" and "from: pyproject.toml" in user.read("dodai.yaml")

    index.add("alpha", "3.0")
    user("up", "--upgrade")
    assert not user("up", "--json").json["installed"] and user.locked["alpha"] == "3.0"

    relock("--upgrade-package", "alpha==2.0")
    assert f"{lock} has changed" in user("up", "--locked", status=1).err
    user("up")
    assert user.locked["alpha"] == "2.0"


def test_a_version_that_does_not_fit_is_told_once(user, index):
    user.write("pyproject.toml", f'{PROJECT_TABLE}dependencies = ["alpha", "beta"]\n')
    uv(user, "lock")
    index.add("beta", "3.0")
    assert "alpha 1.0 (not 2.0)" in user("up", "-f", "pyproject.toml", "alpha<2").err
    assert user.locked["beta"] == "2.0"
    index.requests.clear()
    assert user("up").err == "" and not index.requests


@pytest.mark.slow
def test_the_commit_of_uv_lock_is_kept(user, tmp_path):
    with PrivateServer(tmp_path / "served", "open") as server:
        repository = package_write(tmp_path / "served/open/own", "")
        first = commit(repository)
        source = f"own @ git+http://{server.host}/open/own/.git@main"
        user.write(
            "pyproject.toml", f'{PROJECT_TABLE.replace("own", "app")}dependencies = ["{source}"]'
        )
        uv(user, "lock")
        (repository / "later.txt").touch()
        assert commit(repository) != first
        shutil.rmtree(user.home / ".cache")
        user("up")
        assert first in user.read("dodai.lock")


@pytest.mark.slow
def test_targets_and_the_upgrade_of_one_package(user, index):
    package_write(user.project, 'dependencies = ["alpha", "beta"]\n')
    uv(user, "lock", "--upgrade-package", "alpha==1.0", "--upgrade-package", "beta==1.0")
    user.write("dodai.yaml", "from: pyproject.toml\ntargets: {cluster: {gpu: H100}, laptop: {}}\n")
    user("add", "gamma")
    user("up", "--upgrade", "alpha")
    user("lock", "--locked")
    for target in user.lock["targets"].values():
        versions = {package["name"]: package.get("version") for package in target["packages"]}
        assert versions.items() >= {"alpha": "2.0", "beta": "1.0", "gamma": "2.0"}.items()
        assert "own" in versions
    assert not user("up", "--json").json["installed"]


def test_a_password_stays_in_the_file(user, index):
    index.password = "hunter2"
    address = index.address.replace("//", "//user:hunter2@")
    user.write("requirements.txt", f"-i {address}\nalpha\n").chmod(0o600)
    said = user("up").err + user("add", "beta").err + user("export", "sh").out
    assert "hunter2" not in said + user.read("dodai.yaml") + user.read("dodai.lock")
    copies = [it for it in user.project.glob(".dodai/gen/*/dodai/*") if "hunter2" in it.read_text()]
    assert copies and not any(copy.stat().st_mode & 0o77 for copy in copies)
    assert (user.project / "requirements.txt").stat().st_mode & 0o777 == 0o600


def test_an_export_does_not_replace_the_file(dodai):
    dodai.write("requirements.txt", "alpha\n")
    assert "made from" in dodai("export", "requirements", "-o", ".", status=2).err


def test_another_project_s_spec_keeps_its_file(user):
    user.write("other/dodai.yaml", "from: r.txt\n")
    user.write("other/r.txt", "alpha\n")
    user("up", "-f", "other/dodai.yaml")
    assert user.read("dodai.yaml") == "from: other/r.txt\n" and "alpha" in user.locked


def test_the_tables_for_uv_have_the_overrides(dodai):
    dodai.write("dodai.yaml", "packages: [fussy]\noverrides: {base: '>=2'}\n")
    settings = tomllib.loads(dodai("export", "uv").out)["tool"]["uv"]
    assert settings["override-dependencies"] == ["base>=2"]


@pytest.mark.parametrize(
    ("marker", "version"),
    [
        ("python_version < '3.6'", "2.0"),
        ("python_version ~= '3.6'", "1.0"),
        ("python_version ~= '2.6' or 's390' in platform_machine", "2.0"),
        ("python_version > '3' and (platform_machine == 's390x' or python_version > '4')", "2.0"),
        ("platform_machine not in 's390x' and python_version >= '3.6'", "1.0"),
    ],
)
def test_the_spec_s_line_stays_where_its_override_does_not_apply(online, index, marker, version):
    for release in "1.0", "2.0", "3.0":
        index.add("six", release)
    online.write("dodai.yaml", f'packages: [six==2.0]\noverrides: ["six<2; {marker}"]')
    online("lock")
    assert online.locked["six"] == version


@pytest.mark.parametrize("extras", ["", "[fast]"])
def test_an_override_replaces_a_dependency_s_extras_as_under_uv(online, index, extras):
    index.add("top", "1.0", "middle[fast]<2")
    index.add("middle", "2.0", "speedup; extra == 'fast'")
    index.add("speedup", "1.0")
    online.write("dodai.yaml", f"packages: [top]\noverrides: ['middle{extras}>=2']")
    online("lock")
    assert ("speedup" in online.locked) == bool(extras)


def test_an_override_keeps_the_hashes_of_a_version_that_it_admits(online, index):
    index.add("six", "1.0")
    online.write("needs.txt", f"six==1.0 --hash=sha256:{'a' * 64}")
    online.write("dodai.yaml", "from: needs.txt\noverrides: [six<2]")
    assert "has a hash that the spec allows" in online("lock", status=1).err
