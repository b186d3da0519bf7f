"""A `${NAME}` reaches the installer, and its value nothing that is stored, shown or exported."""

import functools
import json
import shutil
import stat
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from support.channel import Channel
from support.index import make_wheel
from support.minitorch import archive_of, directory_of
from support.package import OWN_SOURCE, commit
from support.releases import MICROMAMBA, needs_micromamba
from support.secrets import TOKEN, files_with_secret, watch_arguments
from support.server import PrivateServer

FORMATS = ["sh", "requirements", "dockerfile", "apptainer", "ansible", "terraform", "slurm", "k8s"]
WHEEL = "corp/corp-1.0-py3-none-any.whl"
ADDRESSES = {
    "login": "http://user:SECRET@HOST/PATH",
    "path": "http://HOST/t/SECRET/PATH",
    "query": "http://HOST/PATH?private_token=SECRET",
}


@pytest.fixture
def server(online, index, tmp_path):
    for tool in "setuptools", "wheel", "ninja", "packaging":
        index.add(tool, "80.0")
    online.env["LOGIN"] = TOKEN
    with PrivateServer(tmp_path / "private", TOKEN) as served:
        served.put(WHEEL, make_wheel("corp", "1.0")[1])
        served.put("own/own-1.0.tar.gz", archive_of("own-1.0", OWN_SOURCE))
        yield served


def address(server, kind, path="", secret="${LOGIN}"):
    text = ADDRESSES[kind].replace("HOST", server.host).replace("PATH", path)
    return text.replace("SECRET", secret)


def spec(dodai, **keys):
    return dodai.write("dodai.yaml", json.dumps(keys))


def all_said(dodai, directory):
    """What the commands print of the project. Its exports go into the directory."""
    commands = [["plan", "-v"], ["plan", "--json"], ["list", "--json"], ["up", "--json"]]
    commands += [["doctor", "-v"], ["diff", "dodai.lock", ".venv"]]
    commands += [["export", name, "-o", directory / name] for name in FORMATS]
    results = [dodai(*command, status=None) for command in commands]
    return "".join(result.out + result.err for result in results)


def clone(dodai, tmp_path, *names):
    """The project's committed files, on a machine with empty caches."""
    directory = tmp_path / "clone"
    directory.mkdir()
    for name in names:
        shutil.copy(dodai.project / name, directory)
    shutil.rmtree(dodai.home / ".cache")
    return directory


@pytest.mark.parametrize("kind", ADDRESSES)
def test_a_private_wheel_installs_and_its_token_stays_a_name(online, server, tmp_path, kind):
    arguments = watch_arguments(online)
    spec(online, packages={"corp": address(server, kind, WHEEL)})
    first = online("up", "-v")
    online.wrapper = []
    assert "${LOGIN}" in online.read("dodai.lock")
    said = first.out + first.err + all_said(online, tmp_path / "exports")
    assert TOKEN not in said + arguments.read_text()
    assert files_with_secret(online.project, tmp_path / "exports") == []
    assert not online("up", "--json").json["installed"]

    directory = clone(online, tmp_path, "dodai.lock")
    assert (
        "needs the variable LOGIN" in online("up", cwd=directory, env={"LOGIN": None}, status=2).err
    )
    online("up", "--locked", cwd=directory)
    online.python("import corp", cwd=directory)
    assert files_with_secret(directory) == []


@pytest.mark.parametrize("kind", ADDRESSES)
def test_a_secret_that_is_written_out_stays_in_the_spec(online, server, tmp_path, kind):
    written = online("up", f"corp @ {address(server, kind, WHEEL, TOKEN)}")
    assert "holds a password or a token" in written.err
    assert TOKEN not in written.out + written.err + all_said(online, tmp_path / "exports")
    found = files_with_secret(online.project, tmp_path / "exports")
    assert {path.rsplit("/", 1)[1] for path in found} == {"dodai.yaml"}
    online("up", "--locked", cwd=clone(online, tmp_path, "dodai.yaml", "dodai.lock"))


@pytest.mark.parametrize("key", ["default", "extra", "links", "private"])
@pytest.mark.parametrize("kind", ["login", "path"])
def test_an_index_with_a_token(online, server, tmp_path, key, kind):
    server.put("pip/pip-25.0-py3-none-any.whl", make_wheel("pip", "25.0")[1])
    arguments = watch_arguments(online)
    spec(
        online,
        packages={"corp": {"index": key} if key == "private" else None},
        indexes={key: address(server, kind, "corp/" if key == "links" else "")},
    )
    online("up")
    online.wrapper = []
    assert TOKEN not in all_said(online, tmp_path / "exports") + arguments.read_text()
    assert files_with_secret(online.project, tmp_path / "exports") == []

    shutil.rmtree(online.home / ".cache")
    script = ["sh", tmp_path / "exports/sh/install.sh", tmp_path / "env"]
    unset = subprocess.run(script, env=online.variables(LOGIN=None), capture_output=True, text=True)
    assert unset.returncode and "LOGIN" in unset.stderr
    subprocess.run(script, env=online.variables(), check=True)
    subprocess.run([tmp_path / "env/bin/python", "-c", "import corp"], check=True)


@pytest.mark.parametrize("provider", [None, "source"])
def test_a_private_repository(online, server, tmp_path, provider):
    head = commit(directory_of(server.directory / "own", OWN_SOURCE))
    arguments = watch_arguments(online)
    source = "git+" + address(server, "login", "own/.git")
    spec(online, packages={"own": {"source": source, "provider": provider}})
    online("up")
    assert head in online.read("dodai.lock")
    assert files_with_secret(online.project, online.home / ".cache/dodai") == []
    directory = clone(online, tmp_path, "dodai.yaml", "dodai.lock")
    online("up", "--locked", cwd=directory)
    online.python("import own", cwd=directory)
    assert "git-remote-http" in arguments.read_text() and TOKEN not in arguments.read_text()


@pytest.mark.parametrize("source", ["git+file://${WHERE}", "git+http://${WHERE}@main"])
def test_a_variable_that_holds_the_whole_path_of_a_repository(online, tmp_path, source):
    directory = directory_of(tmp_path / "own", OWN_SOURCE)
    head = commit(directory)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=directory)
    with HTTPServer(("127.0.0.1", 0), handler) as served:
        threading.Thread(target=served.serve_forever, daemon=True).start()
        online.env["WHERE"] = (
            directory if "file" in source else f"127.0.0.1:{served.server_port}/.git"
        )
        spec(online, packages={"own": {"source": source}})
        online("up")
        served.shutdown()
    assert f'"{source.removesuffix("@main")}@{head}"' in online.read("dodai.lock")
    assert "Up to date" in online("up", "--locked").out


@pytest.mark.parametrize("through", ["index", "address"])
def test_a_source_archive_is_downloaded_without_its_token_in_arguments(online, server, through):
    arguments = watch_arguments(online)
    own = {"source": address(server, "login", "own/own-1.0.tar.gz")}
    indexes = {"private": address(server, "login")} if through == "index" else {}
    own = {"provider": "source", **({"index": "private"} if indexes else own)}
    spec(online, packages={"own": own}, indexes=indexes)
    online("up")
    assert "curl" in arguments.read_text() and TOKEN not in arguments.read_text()
    assert files_with_secret(online.project, online.home / ".cache/dodai") == []


@needs_micromamba
def test_a_private_channel(online, server, tmp_path):
    online.env.update(DODAI_CONDA=MICROMAMBA, MAMBA_ROOT_PREFIX=tmp_path / "root")
    with Channel(server.directory) as channel:
        channel.add("corp", "1.0", "python")
    arguments = watch_arguments(online)
    indexes = {"conda": address(server, "login", "tiny")}
    spec(online, installer="conda", packages=["corp"], indexes=indexes)
    online("up")
    online.wrapper = []
    online.python("import corp")
    assert TOKEN not in all_said(online, tmp_path / "exports") + arguments.read_text()
    assert files_with_secret(online.project, tmp_path / "exports") == []
    script = ["sh", tmp_path / "exports/sh/install.sh", tmp_path / "env"]
    subprocess.run(script, env=online.variables(CONDA=MICROMAMBA), check=True)


def test_a_password_may_hold_what_an_address_cannot(online, server):
    server.secret = online.env["LOGIN"] = 'p/a@s"s#w?d'
    spec(online, packages=["corp"], indexes={"extra": address(server, "login")})
    online("up")
    spec(online, packages=["corp"], indexes={"extra": address(server, "login", "", 'p/a"ss')})
    assert "ss@" not in online("export", "sh").out


@pytest.mark.parametrize("where", ["/t/${LOGIN}/", "/${LOGIN}/simple/"])
def test_errors_and_logs_are_masked(online, where):
    spec(online, packages=["corp"], indexes={"default": f"http://127.0.0.1:9{where}"})
    failed = online("up", "--json", env={"LOGIN": TOKEN}, status=3)
    assert where in failed.out and TOKEN not in failed.out + failed.err
    assert where in online.read(".dodai/logs/1.log") and files_with_secret(online.project) == []


def test_a_variable_in_the_source_of_a_constraint_is_masked(online, server):
    source = f"http://{server.host}/${{LOGIN}}/{WHEEL}"
    spec(online, packages=["corp"], constraints={"corp": source})
    failed = online("up", "--json", status=3)
    assert "${LOGIN}" in failed.out and TOKEN not in failed.out + failed.err
    assert files_with_secret(online.project) == []


def test_a_build_that_prints_its_variables_leaks_none(online, server):
    directory_of(
        online.project / "src", {**OWN_SOURCE, "backend.py": "import os\nexit(str(os.environ))"}
    )
    failed = online("up", "./src", env={"HF_TOKEN": TOKEN, "LOGIN": None}, status=3)
    assert "${HF_TOKEN}" in online.read(".dodai/logs/1.log")
    assert TOKEN not in failed.err and files_with_secret(online.project) == []


@pytest.mark.parametrize("value", [None, ""])
def test_an_address_needs_its_variable(online, server, value):
    spec(online, packages={"corp": address(server, "path", WHEEL)})
    for command in ["up"], ["add", "--dry-run", "pip"]:
        assert "needs the variable LOGIN" in online(*command, env={"LOGIN": value}, status=2).err


def test_copies_of_a_private_spec_are_private(online, index):
    for name in "one", "two":
        index.add(name, "1.0")
    online.write("other.yaml", "packages: [one]\n").chmod(0o600)
    online("up", "-f", "other.yaml")
    online("add", "two")
    online("rollback")
    copies = list(online.project.rglob("*dodai.yaml"))
    assert len(copies) == 4
    assert {stat.S_IMODE(copy.stat().st_mode) for copy in copies} == {0o600}


def test_a_secret_in_env_is_exported_as_its_name(online, index, tmp_path):
    index.add("one", "1.0")
    spec(online, packages=["one"], env={"HF_TOKEN": TOKEN, "MAX_TOKENS": "40000"})
    online("up")
    assert TOKEN not in all_said(online, tmp_path / "exports")
    assert files_with_secret(tmp_path / "exports") == []
    job = online("export", "slurm")
    assert "MAX_TOKENS=40000" in job.out and "HF_TOKEN looks like a secret" in job.err


def test_a_secret_that_looks_like_a_path_or_is_a_default_is_not_exported(online, index, tmp_path):
    index.add("one", "1.0")
    env = {"AWS_SECRET_ACCESS_KEY": f"/{TOKEN}", "SSH_KEY": "/run/keys/id"}
    env |= {"HF_TOKEN": f"${{MINE:-{TOKEN}}}", "HEADER": f"Bearer ${{HF_TOKEN:-{TOKEN}}}"}
    address = index.address.replace("//", f"//user:${{PASSWORD:-{TOKEN}}}@")
    spec(online, packages=["one"], env=env, indexes={"default": address})
    online("up")
    assert TOKEN not in all_said(online, tmp_path / "exports")
    assert files_with_secret(tmp_path / "exports") == []
    assert "/run/keys/id" in online("export", "slurm").out


def test_an_error_hides_a_login_before_it_cuts_its_quotation(dodai):
    dodai.write("r.txt", f"corp git+https://user:{TOKEN}{'x' * 80}@127.0.0.1/{'y' * 80}")
    refusal = dodai("plan", "--offline", "-f", "r.txt", status=2).err
    assert TOKEN not in refusal and "https://127.0.0.1/yy" in refusal and "y" * 80 not in refusal


@pytest.mark.parametrize("line", ["ModuleNotFoundError: No module named 'a'", "OwnError: bad"])
def test_explain_quotes_no_secret_variable(dodai, line):
    dodai.write("job.log", f"{line} {TOKEN}\n")
    answer = dodai("explain", "job.log", "--json", env={"HF_TOKEN": TOKEN}, status=None).out
    assert "${HF_TOKEN}" in answer and TOKEN not in answer


@pytest.mark.parametrize("code", ["print('speed 1')", "print(sys.argv)", "sys.exit(sys.argv[1])"])
def test_bench_neither_prints_nor_saves_a_secret_variable(online, index, code):
    index.add("one", "1.0")
    online("up", "one")
    options = "--rounds", "2", "--metric", "speed", "--save", "saved.json"
    command = "python", "-c", f"import sys; {code}", TOKEN
    said = online("bench", *options, "--", *command, env={"HF_TOKEN": TOKEN}, status=None)
    saved = online.read("saved.json")
    assert "${HF_TOKEN}" in saved and TOKEN not in said.out + said.err + saved


def test_a_secret_that_the_spec_writes_out_is_in_no_report_of_a_run(online, index):
    code = "import os, sys; print(os.environ['HF_TOKEN'], file=sys.stderr); os._exit(3)"
    index.add("one", "1.0")
    spec(online, packages=["one"], env={"HF_TOKEN": TOKEN})
    online("up")
    said = online("bench", "--save", "saved.json", "--", "python", "-c", code, status=None)
    assert "${HF_TOKEN}" in online.read("saved.json")
    assert TOKEN not in said.out + said.err + online.read("saved.json")


@pytest.mark.parametrize("form", ["dockerfile", "apptainer"])
def test_an_image_of_an_editable_project_leaves_out_its_secrets(dodai, tmp_path, form):
    directory_of(dodai.project, OWN_SOURCE)
    address = f"http://user:{TOKEN}@127.0.0.1:9/"
    spec(dodai, packages=["-e ."], indexes={"extra": address})
    dodai.write("requirements/dev.txt", f"-i {address}\n")
    dodai.write("environment.yml", f"dependencies: [pip]\nvariables:\n  HF_TOKEN: {TOKEN}\n")
    dodai.write("own/.env", TOKEN)
    dodai.write(".git/config", address)
    (line,) = [line for line in dodai("export", form).out.splitlines() if "find /opt/src" in line]
    copy = shutil.copytree(dodai.project, tmp_path / "src")
    subprocess.run(line.removeprefix("RUN ").replace("/opt/src", str(copy)), shell=True, check=True)
    assert files_with_secret(copy) == [] and (copy / "pyproject.toml").exists()


def test_the_user_s_dockerignore_still_counts(dodai):
    directory_of(dodai.project, {**OWN_SOURCE, ".dockerignore": "credentials.json\n!.git"})
    dodai("export", "dockerfile", "-o", ".", "--", "-e .")
    lines = dodai.read("Dockerfile.dockerignore").splitlines()
    assert lines.index("credentials.json") < lines.index("!.git") < lines.index("dodai.yaml")


def test_explain_quotes_no_token(dodai):
    line = f"ImportError: libcudart.so.12: cannot open shared object file: http://h/a?token={TOKEN}"
    dodai.write("job.log", line + "\n")
    answer = dodai("explain", "job.log", "--json", status=None).out
    assert "?token=***" in answer and TOKEN not in answer


def test_a_root_step_gets_its_mirror_s_token_only_as_it_runs(dodai):
    spec(dodai, packages=["torch"], indexes={"nvidia": "https://mirror.example.org/${LOGIN}/cuda"})
    target = ["--gpu", "A100", "--os", "ubuntu22.04"]
    for command in ["export", "sh"], ["plan", "-v"], ["plan", "--json"]:
        said = dodai(*command, *target, env={"LOGIN": TOKEN}).out
        assert "/${LOGIN" in said and TOKEN not in said


def test_an_included_file_keeps_its_privacy(online, index):
    index.add("small", "1.0")
    online.write("login.txt", f"-i {index.address}\n").chmod(0o600)
    online.write("r.txt", "-r login.txt\nsmall\n")
    online("up", "-f", "r.txt")
    assert stat.S_IMODE((online.project / "dodai.yaml").stat().st_mode) == 0o600


def test_a_variable_in_an_index_of_the_project_s_own_pyproject(online, server):
    online.write(
        "pyproject.toml",
        '[project]\nname = "app"\ndependencies = ["corp"]\n'
        f'[[tool.uv.index]]\nurl = "{address(server, "login")}"\n',
    )
    online("up", "-f", "pyproject.toml")
    assert online.locked["corp"] == "1.0"


def test_a_token_in_the_metadata_of_a_directory(online, server):
    wanted = f"corp @ {address(server, 'path', WHEEL, TOKEN)}"
    files = {
        **OWN_SOURCE,
        "pyproject.toml": OWN_SOURCE["pyproject.toml"] + f'dependencies = ["{wanted}"]\n',
    }
    directory_of(online.project / "own", files)
    online("up", "./own")
    assert online.locked["corp"] == "1.0" and TOKEN not in online.read("dodai.lock")


def test_a_word_under_a_name_such_as_token_is_no_secret(dodai):
    spec(dodai, packages=["small"], env={"PAD_TOKEN": "<pad>", "SORT_KEY": "name"})
    exported = dodai("export", "sh")
    assert "<pad>" in exported.out and "warning" not in exported.err


def test_an_export_applies_the_default_of_a_variable(online, index, tmp_path):
    index.add("small", "1.0")
    written = index.address.replace("127.0.0.1", "${INDEX_HOST:-127.0.0.1}")
    spec(online, packages=["small"], indexes={"default": written})
    online("export", "sh", "-o", "install.sh")
    script = ["sh", online.project / "install.sh", tmp_path / "env"]
    subprocess.run(script, env=online.variables(), check=True)


def test_an_exported_script_neither_prints_nor_stores_a_token(online, server, tmp_path):
    spec(online, packages={"corp": address(server, "path", WHEEL)})
    online("up")
    online("export", "sh", "-o", "install.sh")
    script = ["sh", online.project / "install.sh", tmp_path / "env"]
    ran = subprocess.run(script, env=online.variables(), check=True, capture_output=True, text=True)
    (record,) = tmp_path.glob("env/lib/*/site-packages/corp-*/direct_url.json")
    assert "${LOGIN}" in record.read_text() and TOKEN not in ran.stdout + ran.stderr


@pytest.mark.parametrize("key", ["extra", "links", "own"])
def test_an_exported_script_s_error_shows_no_token_of_an_index(online, server, tmp_path, key):
    package = {"index": "own"} if key == "own" else {}
    path = "corp/" if key == "links" else ""
    spec(online, packages={"corp": package}, indexes={key: address(server, "path", path)})
    online("up")
    script = ["sh", online.write("install.sh", online("export", "sh").out), tmp_path / "env"]
    variables = online.variables(UV_NO_CACHE=1)
    subprocess.run(script, env=variables, check=True)
    shutil.rmtree(tmp_path / "env")
    variables["LOGIN"] = "a-wrong-token"
    ran = subprocess.run(script, env=variables, capture_output=True, text=True)
    assert ran.returncode and "a-wrong-token" not in ran.stdout + ran.stderr


def test_the_facts_of_a_wheel_hold_no_secret(online, index):
    index.add("top", "1.0", f"corp @ http://user:{TOKEN}@127.0.0.1:9/{WHEEL} ; extra == 'more'")
    online("up", "top")
    facts = online.home / ".cache/dodai/facts"
    assert files_with_secret(facts, secret="corp @") and not files_with_secret(facts)


def test_a_variable_in_an_index_s_link_is_not_filled_in(online, index):
    index.add("top", "1.0")
    index.files_query = "?x=${HF_TOKEN}"
    online("plan", "top", env={"HF_TOKEN": TOKEN})
    assert index.sent and TOKEN not in str(index.requests)


def test_a_secret_that_env_writes_out_is_masked(online, index):
    index.add("app", "1.0", code="import os\nraise ValueError(os.environ['API_TOKEN'])")
    online.write("dodai.yaml", f"packages: [app]\nenv: {{API_TOKEN: {TOKEN}}}\n")
    said = online("up", status=1).err
    assert "ValueError: ${API_TOKEN}" in said and TOKEN not in said
    assert not files_with_secret(online.project / ".dodai")


@pytest.mark.parametrize(
    "code",
    ["raise ValueError(secret)", "print(secret + '.' * 3988, flush=True)\nos._exit(3)"],
    ids=["whole", "cut"],
)
def test_doctor_masks_the_project_s_variables_in_an_import(online, index, code):
    index.add("app", "1.0", code=f"import os\nsecret = os.environ['CORP']\n{code}")
    for words in ["venv"], ["pip", "install", "app"]:
        subprocess.run(["uv", *words], cwd=online.project, env=online.variables(), check=True)
    online.write("requirements.txt", "--extra-index-url http://u:${CORP}@127.0.0.1:9/simple\napp")
    said = online("doctor", "--imports", env={"CORP": TOKEN}, status=1).out
    assert "`import app` fails" in said and TOKEN[2:] not in said
