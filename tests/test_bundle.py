"""`dodai bundle` with a loopback index, and `up --bundle` on a machine with no network."""

import gzip
import hashlib
import json
import os
import platform
import shutil
import signal
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.builds import CONDA, run
from support.channel import SERIES, Channel
from support.hosts import FakeHost
from support.index import Handler, Index, make_wheel
from support.minitorch import addon_files, archive_of, contents, directory_of, publish_source
from support.network import PORT, needs_hosts
from support.offline import SUMS, TOP, members, offline_machine, repack
from support.runner import STATIC, Dodai, wait_until

ARCH = platform.machine()
# A build backend that asks for one more package once it runs, as hatchling does.
BACKEND = """
import os, tomllib, zipfile

def get_requires_for_build_wheel(config_settings=None):
    return ["late"]

def build_wheel(directory, *_, editable=False, **__):
    import late
    name = tomllib.load(open("pyproject.toml", "rb"))["project"]["name"]
    file, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(os.path.join(directory, file), "w") as wheel:
        wheel.writestr(f"{name}.pth", os.getcwd()) if editable else wheel.write(f"{name}.py")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return file

get_requires_for_build_editable = get_requires_for_build_wheel
build_editable = lambda directory, *_, **__: build_wheel(directory, editable=True)
"""


def package_files(name):
    system = '[build-system]\nrequires = ["maker"]\nbuild-backend = "maker"\n'
    return {
        "pyproject.toml": f'{system}[project]\nname = "{name}"\nversion = "1.0"\n',
        f"{name}.py": f"origin = {name!r}\n",
    }


def publish_backend(index):
    index.add("maker", "1.0", code=BACKEND)
    index.add("late", "1.0")


def git(directory, *words):
    return run("git", "-C", directory, "-c", "user.name=a", "-c", "user.email=a@b", *words)


@pytest.fixture
def there(tmp_path, host):
    return offline_machine(tmp_path / "there", host)


@pytest.fixture(autouse=True)
def wheels_by_address(monkeypatch):
    """uv asks for the headers of a wheel that is named by its address."""
    monkeypatch.setattr(Handler, "do_HEAD", lambda handler: handler.reply(200), raising=False)


def bundle(dodai, *arguments, **options):
    path = dodai.home / "stack.tar"
    dodai("bundle", "-o", path, *arguments, **options)
    return path


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A bundle of `app`, which needs `six`, and the project that it was made in."""
    directory = tmp_path_factory.mktemp("made")
    dodai = Dodai(directory, FakeHost(directory / "host").with_python(sys.executable))
    with Index() as index:
        index.add("pip", "25.0")
        index.add("app", "1.0", "six")
        index.add("six", "1.0", tag=f"py3-none-manylinux_2_28_{ARCH}")
        index.add("six", "1.0", tag=f"py3-none-manylinux_2_17_{ARCH}")
        dodai.env["UV_DEFAULT_INDEX"] = index.address
        FakeHost(directory / "host").with_glibc("2.36")
        path = bundle(dodai, "app")
    return SimpleNamespace(dodai=dodai, path=path)


@pytest.fixture(scope="module")
def small(made):
    """That bundle's files, without the large programs."""
    files = members(made.path)
    return {name: data for name, data in files.items() if not name.endswith(("/uv", "dodai"))}


def test_it_installs_and_goes_on_working_with_no_network(made, there):
    run("tar", "xf", made.path, "-C", there.bin)
    run("sha256sum", "--check", SUMS, cwd=there.bin)
    there.binary = there.bin / "dodai"
    assert "Ready" in there("up", "--bundle", made.path).out
    assert there.read("dodai.lock") == made.dodai.read("dodai.lock")
    assert there.read("dodai.yaml") == made.dodai.read("dodai.yaml")
    assert there.python("import app, six; print(six.__version__)") == "1.0"
    assert "Up to date" in there("up").out and "No fault" in there("doctor").out

    shutil.rmtree(there.home)
    shutil.rmtree(next(there.project.glob(".venv/lib/*/site-packages/six")))
    there.project = there.project.rename(there.project.with_name("moved, and 100% renamed"))
    assert there("up", "--json").json["generation"] == 2
    assert "bring a new one" in there("add", "idna", status=3).err


def test_a_new_bundle_updates_the_project(online, index, there):
    publish_backend(index)
    index.add("six", "1.0")
    directory_of(online.project / "mine", {**package_files("mine"), "old.py": "", "notes": "1"})
    there("up", "--bundle", bundle(online, "six", "--", "-e ./mine"))
    there.write("mine/notes", "my own")
    index.add("six", "2.0")
    (online.project / "mine/old.py").unlink()
    online.write("mine/notes", "2")
    there("up", "--bundle", bundle(online, "six==2.0"))
    assert there.python("import six; print(six.__version__)") == "2.0"
    assert not (there.project / "mine/old.py").exists() and there.read("mine/notes") == "2"
    assert [file.read_text() for file in there.project.glob(".dodai/saved/*")] == ["my own"]
    there("rollback")
    assert there.python("import six; print(six.__version__)") == "1.0"


def test_a_failed_install_leaves_the_project_as_it_was(online, index, there):
    publish_backend(index)
    index.add("bad", "1.0", code="raise ValueError")
    directory_of(online.project / "mine", {**package_files("mine"), "old.py": ""})
    there("up", "--bundle", bundle(online, "--", "-e ./mine"))
    there.write("dodai.yaml", there.read("dodai.yaml") + "# mine\n").chmod(0o600)
    (online.project / "mine/old.py").rename(online.project / "mine/new.py")

    def state():
        kept = (".dodai/gen", ".dodai/build", ".dodai/logs", ".dodai/saved")
        return {
            name: held
            for name, held in contents(there.project).items()
            if not name.startswith(kept)
        }

    before = state()
    assert "ValueError" in there("up", "--bundle", bundle(online, "bad"), status=1).err
    assert state() == before and "Up to date" in there("up").out


def test_an_interrupt_leaves_the_project_as_it_was(made, online, index, there):
    index.add("slow", "1.0", code="import os; open(os.environ['MARK'], 'w'); os.read(*os.pipe())")
    there("up", "--bundle", made.path)
    before, mark = there.read("dodai.yaml"), there.home / "mark"
    process = there.start("up", "--bundle", bundle(online, "slow"), env={"MARK": mark})
    wait_until(mark.exists)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate()[1]
    assert there.read("dodai.yaml") == before and "Up to date" in there("up").out


def test_gc_removes_a_bundle_once_nothing_needs_it(made, online, index):
    online("up", "--bundle", made.path)
    assert "packages of dodai.lock" in online("gc", "-y").out
    online.write("dodai.yaml", "packages: [pip]")
    online("up")
    assert "packages of generation 1" in online("gc", "-y", "--keep", "1").out
    assert (online.project / ".dodai/bundle/wheels").exists()
    online("gc", "-y")
    assert not (online.project / ".dodai/bundle").exists()


def test_files_that_no_bundle_has_written_are_not_removed(online, index):
    publish_backend(index)
    index.add("six", "1.0")
    directory_of(online.project / "mine", package_files("mine"))
    online("up", "--bundle", bundle(online, "six", "--", "-e ./mine"))
    online.write("dodai.yaml", "packages: [six]")
    online("up", "--bundle", bundle(online))
    assert online.read("mine/mine.py") == package_files("mine")["mine.py"]


def test_a_directory_outside_the_project_is_renewed_and_has_no_secret(online, index, there):
    publish_backend(index)
    files = {**package_files("lib"), "requirements.txt": "-i https://user:s3cr3t@example.org\n"}
    lib = directory_of(online.project.parent / "lib", files)
    there("up", "--bundle", bundle(online, "../lib"))
    (lib / "lib.py").write_text("origin = 'new'")
    there("up", "--bundle", bundle(online))
    assert there.python("import lib; print(lib.origin)") == "new"
    assert "Up to date" in there("up").out
    with tarfile.open(next(there.project.glob(".dodai/bundle/sources/lib/*"))) as archive:
        assert archive.extractfile("./lib/requirements.txt").read() == b"-i https://example.org\n"


def test_private_files_stay_private(online, index, there):
    index.add("six", "1.0")
    online.write("dodai.yaml", "packages: [six]").chmod(0o600)
    there.write("dodai.yaml", "packages: [idna]").chmod(0o600)
    path = bundle(online)
    there("up", "--bundle", path)
    for made in path, there.project / "dodai.yaml", there.project / ".dodai/bundle":
        assert not made.stat().st_mode & 0o77
    path.chmod(0o644)
    there("up", "--bundle", path)
    assert (there.project / ".dodai/bundle").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("closed", ["mine/mine.py", "mine/data", "../lib"])
def test_a_private_source_stays_private(online, index, there, closed):
    publish_backend(index)
    directory_of(online.project / "mine", {**package_files("mine"), "data/table": ""})
    directory_of(online.project / "../lib", package_files("lib"))
    (online.project / closed).chmod(0o700)
    path = bundle(online, "../lib" if "lib" in closed else "./mine")
    assert not path.stat().st_mode & 0o77
    if closed == "mine/data":
        there.write("mine/data/table", "my own").parent.chmod(0o700)
        there("up", "--bundle", path)
        assert not (there.project / "mine/mine.py").stat().st_mode & 0o77
        (copy,) = there.project.glob(".dodai/saved/**/1-table")
        assert copy.read_text() == "my own" and not copy.parent.stat().st_mode & 0o77


def test_no_file_of_requirements_brings_a_secret_along(online, index):
    publish_backend(index)
    address = "https://user:s3cr3t@example.org"
    files = {
        "dodai.yaml": "env: {HF_TOKEN: hf_s3cr3t}",
        "pdm.lock": f'url = "{address}"',
        "pdm.toml": 'password = "s3cr3t"',
        "dev.txt": f"-i {address}",
        "server.pem": "-----BEGIN PRIVATE KEY-----\ns3cr3t",
    }
    kept = {"links.txt": "https://example.org/?token=public", "ca.pem": "-----BEGIN CERTIFICATE"}
    directory_of(online.project / "mine", {**package_files("mine"), **files, **kept})
    conda = "dependencies: [pip: [-e ./mine]]\nvariables:\n  HF_TOKEN: hf_s3cr3t\n"
    online.write("environment.yml", conda).chmod(0o600)
    own = "from: environment.yml\ninstaller: uv\nenv:\n  API_KEY:\n  - s3cr3t-1\n  - 2\n  B: c\n"
    online.write("dodai.yaml", own)
    path = bundle(online)
    held = members(path)
    assert not [name for name, data in held.items() if b"s3cr3t" in data]
    assert all(held[f"{TOP}project/mine/{name}"].decode() == kept[name] for name in kept)
    assert not path.stat().st_mode & 0o77
    online.write("dodai.yaml", held[f"{TOP}project/dodai.yaml"])
    online("lock", "--locked")


def entry_of(name, kind=tarfile.REGTYPE, link=""):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, link
    return entry


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at if isinstance(at, int) else data.index(at)] ^= 1
    path.write_bytes(data)


def replace_wheel(path, files):
    name, data = make_wheel("app", "1.0", code="other")
    repack(path, {**files, f"{TOP}wheels/{name}": data})


def later_format(path, files):
    repack(path, {**files, f"{TOP}manifest.json": b'{"format": 2}'})


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path, _: os.truncate(path, 3000), "cut off"),
        (lambda path, _: os.truncate(path, len(path.read_bytes().rstrip(b"\0")) + 600), "cut off"),
        (lambda path, _: path.write_bytes(b""), "cut off"),
        (lambda path, _: path.write_bytes(os.urandom(2000)), "not a plain tar file"),
        (lambda path, _: path.unlink(), "No such file"),
        (lambda path, _: flip(path, 3), "damaged at byte 0"),
        (lambda path, _: flip(path, -1), "damaged at byte"),
        (lambda path, _: flip(path, b"Requires-Dist"), "app-1.0-py3-none-any.whl` does not have"),
        (lambda path, _: flip(path, b"min-glibc"), "`manifest.json` does not have"),
        (replace_wheel, "no file of app with the SHA-256 that is locked"),
        (later_format, "its format is 2"),
        (lambda path, files: repack(path, files, entry_of(f"{TOP}more")), "no hash for `more`"),
        (lambda path, files: repack(path, files, entry_of(SUMS)), "twice"),
        (lambda path, files: repack(path, {**files, "other": b""}), "no part of a bundle"),
        (lambda path, files: repack(path, {**files, f"{TOP}../../../x": b""}), "outside"),
        (lambda path, files: repack(path, {**files, str(path.with_name("x")): b""}), "outside"),
        (lambda path, files: repack(path, {**files, f"{TOP}project/.git/x": b""}), "no file of a"),
        (lambda path, files: repack(path, files, entry_of("dodai", tarfile.SYMTYPE, "/")), "link"),
    ],
)
def test_a_bad_bundle_changes_nothing(small, there, tmp_path, spoil, said):
    path = repack(tmp_path / "bad.tar", small)
    spoil(path, small)
    before = contents(tmp_path)
    assert said in there("up", "--bundle", path, status=2).err
    assert contents(tmp_path) == before


def test_a_member_may_pass_the_size_that_a_plain_header_holds(small, there, tmp_path):
    """The member is a hole in the file, and the headers behind it are what is read."""
    path, large = tmp_path / "large.tar", entry_of(f"{TOP}large")
    large.size = 9 << 30
    with path.open("wb") as file:
        file.write(large.tobuf())
        file.seek(large.size, os.SEEK_CUR)
        file.write(repack(tmp_path / "rest.tar", small).read_bytes())
    assert "no hash for `large`" in there("up", "--bundle", path, status=2).err


def test_no_file_is_written_through_a_link(small, there, tmp_path):
    (there.project / "src").symlink_to(there.home)
    path = repack(tmp_path / "stack.tar", {**small, f"{TOP}project/src/x.py": b""})
    assert "outside the project" in there("up", "--bundle", path, status=2).err
    assert not list(there.home.iterdir())


def test_a_bundle_for_another_machine_changes_nothing(small, there, host, tmp_path):
    lock = json.loads(small[f"{TOP}project/dodai.lock"])

    def refusal(**changes):
        files = {**small, f"{TOP}project/dodai.lock": json.dumps({**lock, **changes}).encode()}
        said = there("up", "--bundle", repack(tmp_path / "stack.tar", files), status=1).err
        assert "for another machine" in said and not list(there.project.iterdir())
        return said

    assert "It is for s390x" in refusal(target={**lock["target"], "arch": "s390x"})
    gpus = [{"name": "H100", "capability": "9.0"}]
    assert "--cpu-check" in refusal(target={**lock["target"], "gpus": gpus}, device="gpu")
    host.with_glibc("2.17")
    assert "Its files need glibc 2.28" in refusal()
    (host.root / f"usr/bin/python{SERIES}").unlink()
    assert f"there is no Python {SERIES} here" in refusal()


def test_sources_of_every_kind_are_built_there(online, index, there, tmp_path):
    publish_backend(index)
    publish_source(index, "indexed", package_files("indexed"))
    publish_source(index, "fetched", package_files("fetched"))
    index.add("linked", "1.0")
    online.write("wheels/filed-1.0-py3-none-any.whl", make_wheel("filed", "1.0")[1])
    directory_of(tmp_path / "beside", package_files("beside"))
    repository = directory_of(tmp_path / "repository/part", package_files("cloned")).parent
    directory_of(online.project, package_files("own"))
    directory_of(online.project, {".gitignore": "data\n", "data/large": "", "a/" * 60 + "b": ""})
    (online.project / "elsewhere").symlink_to(tmp_path / "beside/beside.py")
    for directory in repository, online.project:
        git(directory, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "first")
    packages = [
        "indexed",
        f"fetched @ {index.origin}/files/fetched-1.0.tar.gz",
        f"linked @ {index.origin}/files/linked-1.0-py3-none-any.whl",
        f"cloned @ git+file://{repository}#subdirectory=part",
        "./wheels/filed-1.0-py3-none-any.whl",
        "../beside",
        "-e .",
    ]
    online.write("dodai.yaml", json.dumps({"packages": packages}))
    path = bundle(online)
    shutil.rmtree(repository)

    there("up", "--bundle", path)
    code = "import indexed, fetched, linked, cloned, filed, beside, own; print(own.__file__)"
    assert there.python(code, cwd=there.project / "wheels") == str(there.project / "own.py")
    assert (there.project / ("a/" * 60 + "b")).exists()
    assert not any((there.project / name).exists() for name in ("data", "elsewhere", ".git"))
    assert "Up to date" in there("up").out and "No fault" in there("doctor").out


@pytest.mark.parametrize("included", ["more/base.in", "../base.in"])
def test_the_file_that_the_spec_follows(online, index, there, included):
    index.add("six", "1.0")
    index.add("idna", "1.0")
    index.password = "written-out-7f3a"
    address = index.address.replace("://", f"://user:{index.password}@")
    online.write("needs.txt", f"--index-url {address}\nsix\n-r {included}\n")
    online.write(included, "idna\n")
    path = bundle(online, "-f", "needs.txt")
    assert index.password.encode() not in path.read_bytes()
    there("up", "--bundle", path)
    assert ("from: needs.txt" in there.read("dodai.yaml")) == (".." not in included)
    assert there.python("import six, idna; print(1)") == "1" and "Up to date" in there("up").out


@pytest.mark.slow
def test_a_vendors_wheel_for_a_gpu(online, vendor, there, host):
    path = bundle(online, "fakeflow", "--gpu", "A100", "--driver", "560")
    there.env["DODAI_CATALOG"] = online.env["DODAI_CATALOG"]
    there("up", "--bundle", path, "--cpu-check")
    assert there.python("import fakeflow; print(fakeflow.__version__)") == "3.0.0+cu126"


def test_each_target_has_its_own_bundle(online, index, there):
    other = "aarch64" if ARCH == "x86_64" else "x86_64"
    for arch, glibc in (ARCH, 17), (ARCH, 34), (other, 17):
        index.add("six", "1.0", tag=f"py3-none-manylinux_2_{glibc}_{arch}", code=f"{glibc = }")
    version = run("uv", "--version").split()[1]
    script = {f"uv-{version}.data/scripts/uv": "for the other"}
    index.add("uv", version, tag=f"py3-none-manylinux_2_17_{other}", files=script)
    targets = {
        "new": {"os": "debian12", "arch": ARCH, "gpu": "none"},
        "old": {"os": "rocky8", "arch": ARCH, "gpu": "none"},
        "far": {"os": "debian12", "arch": other, "gpu": "none"},
    }
    online.write(
        "dodai.yaml", json.dumps({"python": SERIES, "packages": ["six"], "targets": targets})
    )

    answer = online("bundle", "--target", "far", "-o", "far.tar", "--json").json
    assert answer["written"] == ["dodai.lock"] and "holds no dodai" in answer["warnings"][0]
    far = members(online.project / "far.tar")
    assert far[f"{TOP}bin/uv"] == b"for the other"
    assert f"{TOP}wheels/six-1.0-py3-none-manylinux_2_17_{other}.whl" in far
    assert f"It is for {other}" in there("up", "--bundle", online.project / "far.tar", status=1).err

    path = bundle(online, "--target", "old")
    assert "not made for" in there("up", "--bundle", path, "--target", "new", status=2).err
    there("up", "--bundle", path)
    assert there.python("import six; print(six.glibc)") == "17"
    assert "Up to date" in there("up").out and there.read("dodai.lock") == online.read("dodai.lock")


def test_the_locked_file_is_taken_when_the_index_has_gained_a_better_one(online, index, host):
    host.with_glibc("2.36")
    index.add("six", "1.0", tag=f"py3-none-manylinux_2_17_{ARCH}")
    online("lock", "six")
    index.add("six", "1.0", tag=f"py3-none-manylinux_2_34_{ARCH}")
    online("bundle", "-o", "stack.tar")
    assert any("manylinux_2_17" in name for name in members(online.project / "stack.tar"))

    index.add("six", "1.0", tag=f"py3-none-manylinux_2_17_{ARCH}", code="replaced")
    before = contents(online.project)
    assert "another file of six" in online("bundle", "-o", "stack.tar", status=3).err
    assert contents(online.project) == before


def test_it_holds_no_credentials(online, index, there, tmp_path):
    secrets = ["written-out-7f3a", "from-a-variable-91c2", "hf_under_env_55d1", "in-dot-env-c0de"]
    publish_backend(index)
    with Index() as private, Index() as other:
        private.password, other.password = secrets[:2]
        private.add("corp", "1.0")
        other.add("lab", "1.0")
        corp = private.address.replace("://", f"://user:{secrets[0]}@")
        lab = other.origin.replace("://", "://user:${TOKEN}@") + "/files/lab-1.0-py3-none-any.whl"
        logins = {".env": f"KEY={secrets[3]}\n", "requirements.txt": f"--index-url {corp}\n"}
        for directory in online.project / "mine", tmp_path / "beside":
            directory_of(directory, {**package_files(directory.name), **logins})
        online.write(
            "dodai.yaml",
            f"packages:\n  - corp: {{index: private}}\n  - lab @ {lab}\n  - ./mine\n"
            "  - ../beside\n"
            f"indexes:\n  private: {corp}\nenv:\n  HF_TOKEN: {secrets[2]}  # mine\n",
        )
        path = bundle(online, env={"TOKEN": secrets[1]})
    data = path.read_bytes() + gzip.decompress(members(path)[f"{TOP}sources/beside/beside.tar.gz"])
    assert not [secret for secret in secrets if secret.encode() in data]
    there("up", "--bundle", path)
    assert 'HF_TOKEN: "${HF_TOKEN}"  # mine' in there.read("dodai.yaml")
    assert (
        there.python("import corp, lab, mine, beside; print(1)", env={"HF_TOKEN": "other"}) == "1"
    )
    assert "Up to date" in there("up").out


def test_an_addon_is_compiled_there(online_torch, index, there):
    files = addon_files(online_torch.build_log, static=True)
    files["pyproject.toml"] = files["pyproject.toml"].replace("[]", '["late", "torch"]')
    publish_backend(index)
    publish_source(index, "addon", files)
    path = bundle(online_torch, "torch==2.5.1", "addon")
    builds = there("up", "--bundle", path, "--json").json["builds"]
    assert builds == [{"name": "addon", "version": "1.0", "cached": False}]
    assert there.python("import addon; print(addon.__name__)") == "addon"
    assert "Up to date" in there("up").out


@pytest.mark.slow
def test_a_stack_on_the_systems_package(online, index, there, tmp_path):
    image = tmp_path / "image"
    run(sys.executable, "-m", "venv", "--without-pip", image)
    index.add("core", "1.0")
    run("uv", "pip", "install", "--python", image, "core", env=online.variables())
    index.files = {file: held for file, held in index.files.items() if held[0] != "core"}
    index.add("app", "1.0", "core", code="import core")
    online.write("dodai.yaml", "packages:\n  core: {provider: system}\n  app:\n")
    path = bundle(online, env={"PATH": f"{image}/bin:{online.env['PATH']}"})
    assert "no Python here has it" in there("up", "--bundle", path, status=1).err
    assert not list(there.project.iterdir())
    there("up", "--bundle", path, env={"PATH": f"{image}/bin:{there.env['PATH']}"})


@pytest.fixture
def channel(online, tmp_path):
    with Channel(tmp_path) as served:
        served.add("base", "1.0")
        served.add("base", "2.0")
        online.env.update(DODAI_INDEX_CONDA=served.address, DODAI_CONDA=CONDA)
        yield served


with_micromamba = pytest.mark.skipif("micromamba" not in (CONDA or ""), reason="no micromamba")


@with_micromamba
def test_a_conda_stack_with_a_wheel_on_top(online, index, channel, there):
    index.add("six", "1.0")
    spec = f"installer: conda\npython: '{SERIES}'\npackages:\n- base\n- six: {{provider: wheel}}\n"
    online.write("dodai.yaml", spec)
    path = bundle(online, "base==1.0")
    assert channel.address.encode() not in path.read_bytes()
    there.env["DODAI_HOST_ROOT"] = FakeHost(there.bin / "bare").root
    there.project = there.project.rename(there.project.with_name("my project"))
    there("up", "--bundle", path)
    assert there.python("import base, six; print(base.__version__)") == "1.0"
    assert "Up to date" in there("up").out
    there("up", "--bundle", bundle(online, "base==2.0"))
    assert there.python("import base; print(base.__version__)") == "2.0"


@with_micromamba
@pytest.mark.slow
def test_python_comes_from_conda(online, index, channel, there):
    index.add("six", "1.0")
    path = bundle(online, "six")
    there.env["DODAI_HOST_ROOT"] = FakeHost(there.bin / "bare").root
    there("up", "--bundle", path)
    assert str(there.home) in there.read(".venv/pyvenv.cfg")


def test_python_comes_from_uvs_mirror(online, index, there, tmp_path):
    """The download is a script around this Python, which uv is told of as if it were a release."""
    version = platform.python_version()
    file = f"cpython-{version}+20260101-{ARCH}-unknown-linux-gnu-install_only.tar.gz"
    data = archive_of(
        "python",
        {
            f"bin/python{SERIES}": f'#!/bin/sh\nexec {Path(sys.executable).resolve()} "$@"\n',
            f"lib/python{SERIES}/_sysconfigdata__linux_{ARCH}-linux-gnu.py": (
                "# system configuration generated and used by the sysconfig module\n"
                "build_time_vars = {}\n"
            ),
        },
    )
    index.files[file] = ("python", data)
    index.add("six", "1.0")
    release = dict(zip(("major", "minor", "patch"), sys.version_info, strict=False))
    release.update(name="cpython", arch={"family": ARCH}, os="linux", libc="gnu", prerelease="")
    release["sha256"] = hashlib.sha256(data).hexdigest()
    vendor = "https://github.com/astral-sh/python-build-standalone/releases/download"
    release["url"] = f"{vendor}/20260101/{file.replace('+', '%2B')}"
    (tmp_path / "releases.json").write_text(json.dumps({"only": release}))
    for machine in online, there:
        machine.env["UV_PYTHON_DOWNLOADS_JSON_URL"] = tmp_path / "releases.json"
    path = bundle(online, "six", env={"DODAI_INDEX_PYTHON": f"{index.origin}/files"})
    there.env["DODAI_HOST_ROOT"] = FakeHost(there.bin / "bare").root
    there("up", "--bundle", path)
    assert list(there.home.glob(f".local/share/uv/python/cpython-{version}-*"))


@needs_hosts
def test_hosts_get_the_bundle(made, dodai, host, network):
    """b has neither the project nor the file, c has only the file, and d shares everything."""
    dodai.binary = STATIC
    for name in "cd":
        network.add(name, DODAI_HOST_ROOT=host.root)
    network["b"].hide(made.path.parent)
    for name in "bc":
        network[name].hide(dodai.project)
    network.add("dead")
    network.switch.ip("link set to-dead down")

    def states(hosts, **options):
        answer = dodai("up", "--bundle", made.path, "-H", hosts, "-p", PORT, "--json", **options)
        return [each["state"] for each in answer.json["hosts"]]

    expected = ["local", "installed", "installed", "shared", "unreachable"]
    assert states("a,b,c,d,dead", status=3) == expected
    assert states("a,b") == ["local", "current"]
    lock = dodai.project / "dodai.lock"
    assert network["b"].path(lock).stat().st_mode == lock.stat().st_mode
    code = "import app; print(app.__version__)"
    ranks = dodai("run", "-q", "-H", "a,b,c", "-p", PORT, "--", "python", "-c", code)
    assert ranks.out.split() == ["1.0"] * 3


def test_usage(made, dodai):
    assert "needs a name" in dodai("bundle", status=2).err
    assert "written to a file" in dodai("bundle", "-o", ".", status=2).err
    assert "takes no packages" in dodai("up", "six", "--bundle", made.path, status=2).err
    assert "takes no --upgrade" in dodai("up", "--upgrade", "--bundle", made.path, status=2).err
    dodai.write("thesis.tar", "mine")
    dodai("bundle", "-o", "thesis.tar", status=2)
    assert dodai.read("thesis.tar") == "mine"
