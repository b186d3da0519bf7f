"""A package of the project's own never gives way to an index's package of that name."""

import sys

import pytest

from support.builds import CONDA, run
from support.channel import SERIES, Channel
from support.minitorch import directory_of
from test_bundle import package_files, publish_backend

PROJECT = '[project]\nname = "top"\nversion = "1"\ndependencies = ["app"%s]\n'
SOURCE = '[tool.uv.sources]\ncorp = {path = "corp", editable = true}\n'
DIRECT, INDIRECT = PROJECT % ', "corp"' + SOURCE, PROJECT % "" + SOURCE
MEMBER = PROJECT % "" + '[tool.uv.workspace]\nmembers = ["corp"]\n'
ITSELF = package_files("corp")["pyproject.toml"] + 'dependencies = ["app"]\n'


@pytest.fixture
def user(online, index):
    """`app` needs `corp`, which is a directory here and a stranger's package on the index."""
    publish_backend(index)
    index.add("app", "1.0", "corp")
    index.add("needy", "1.0", "corp", code="import corp")
    index.add("corp", "99.0")
    directory_of(online.project / "corp", package_files("corp"))
    return online


def follow(user, text, keys):
    name = "pyproject.toml" if "[project]" in text else "requirements.txt"
    user.write(name, text)
    user.write("dodai.yaml", f"from: {name}\n{keys}")


def source_of_corp(user):
    return next(each.get("source") for each in user.lock["packages"] if each["name"] == "corp")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (DIRECT, "without: [corp]"),
        (ITSELF, "without: [corp]"),
        ("app\n-e ./corp\n", "without: [./corp]"),
        (MEMBER, ""),
        (DIRECT, "targets: {laptop: {packages: [corp>=1]}}"),
    ],
    ids=["left out", "the project", "with no name", "a member", "a target's version"],
)
def test_the_index_s_is_refused(user, index, text, keys):
    follow(user, text, keys)
    assert "index: default" in user("lock", status=2).err
    user("export", "sh", status=2)
    assert not [path for path in index.requests if "corp-99" in path]


@pytest.mark.parametrize(
    ("text", "keys", "source"),
    [
        (ITSELF, "", "."),
        (INDIRECT, "constraints: [corp>=1]", "./corp"),
        (INDIRECT + '[tool.uv]\noverride-dependencies = ["corp"]\n', "", "./corp"),
        (MEMBER, "constraints: {corp: {index: default}}", None),
    ],
    ids=["the project", "a constraint", "an override", "a choice of the index"],
)
def test_what_the_files_say_is_taken(user, text, keys, source):
    follow(user, text, keys)
    user("lock")
    assert source_of_corp(user) == source


def test_remove_knows_a_directory_that_has_no_name_in_the_spec(user):
    user("lock", "app", "./corp")
    assert "would now come from a public index" in user("remove", "corp", status=2).err
    assert source_of_corp(user) == "./corp"


def test_a_source_that_leaves_with_its_group_gives_way_to_no_index(user):
    group = f'[dependency-groups]\nown = ["corp @ {(user.project / "corp").as_uri()}"]\n'
    follow(user, PROJECT % "" + group, "groups: [own]")
    user("lock")
    user.write("dodai.yaml", "from: pyproject.toml")
    assert "would now come from a public index" in user("lock", status=2).err
    user("lock", "--upgrade")
    assert user.locked["corp"] == "99.0"


def test_remove_knows_a_package_of_the_system(user, tmp_path):
    image = tmp_path / "image"
    run(sys.executable, "-m", "venv", "--without-pip", image)
    run("uv", "pip", "install", "--python", image, user.project / "corp", env=user.variables())
    user.env["PATH"] = f"{image}/bin:{user.env['PATH']}"
    user.write("dodai.yaml", "packages: {app: '', corp: {provider: system}}")
    assert "would now come from a public index" in user("remove", "corp", status=2).err


@pytest.mark.parametrize("line", ["[corp @ ./corp]", f"{{corp: {{sha256: {'a' * 64}}}}}"])
def test_fix_knows_a_target_s_lines(user, line):
    run(sys.executable, "-m", "venv", "--without-pip", user.project / "env")
    run(
        "uv",
        "pip",
        "install",
        "--no-deps",
        "--python",
        user.project / "env",
        "needy",
        env=user.variables(),
    )
    user.write("dodai.yaml", f"targets: {{laptop: {{packages: {line}}}}}")
    assert user("fix", "-y", "env", status=None).status
    assert not list(user.project.glob("env/lib/*/*/corp*"))


@pytest.mark.skipif("micromamba" not in (CONDA or ""), reason="no micromamba")
def test_conda_brings_in_no_namesake(user, tmp_path):
    with Channel(tmp_path) as channel:
        channel.add("corp", "99.0")
        channel.add("app", "1.0", "corp")
        user.env.update(DODAI_INDEX_CONDA=channel.address, DODAI_CONDA=CONDA)
        follow(user, INDIRECT, f"installer: conda\npython: '{SERIES}'")
        assert "conda has brought in another" in user("lock", status=1).err
