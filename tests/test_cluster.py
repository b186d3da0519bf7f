"""`up --hosts` and `doctor --hosts`, over a real sshd."""

import sys

import pytest

from support.hosts import FakeHost
from support.index import Index
from support.minitorch import directory_of
from support.network import PORT, SUBNET, needs_hosts
from support.package import OWN_SOURCE, package_write

pytestmark = needs_hosts


@pytest.fixture
def served(dodai, network):
    """An index that all hosts reach."""
    with network.switch.call_in_network(lambda: Index(f"{SUBNET}.254")) as index:
        for name, version in ("pip", "25.0"), ("six", "1.0"), ("idna", "3.0"):
            index.add(name, version)
        dodai.env["UV_DEFAULT_INDEX"] = index.address
        yield index
    assert network.is_clean()


@pytest.fixture
def apart(dodai, network, served):
    """b has a disk of its own where the project is."""
    network["b"].hide(dodai.project)
    return network["b"]


def up(dodai, *arguments, hosts="a,b", **options):
    answer = dodai("up", *arguments, "-H", hosts, "-p", PORT, "--json", **options).json
    return {host["name"]: host["state"] for host in answer["hosts"]}, answer


def versions(dodai, hosts="a,b"):
    code = "import six; print(six.__version__)"
    return dodai("run", "-q", "-H", hosts, "-p", PORT, "--", "python", "-c", code).out.split()


def test_the_lock_is_built_where_the_directory_is_not_shared(dodai, host, network, served, apart):
    network.add("c", DODAI_HOST_ROOT=host.root)
    assert up(dodai, "six", hosts="a,b,c")[0] == {"a": "local", "b": "installed", "c": "shared"}
    assert apart.path(dodai.project / "dodai.lock").read_text() == dodai.read("dodai.lock")
    served.add("six", "2.0")
    assert up(dodai)[0]["b"] == "current"
    assert versions(dodai, "a,b,c") == ["1.0"] * 3


def test_a_host_follows_a_change_and_a_rollback(dodai, served, apart):
    up(dodai, "six")
    served.add("six", "2.0")
    dodai("add", "six==2.0")
    assert up(dodai)[0]["b"] == "installed" and versions(dodai) == ["2.0"] * 2
    dodai("rollback")
    up(dodai)
    assert versions(dodai) == ["1.0"] * 2


def test_a_hosts_own_work_is_kept(dodai, network, served, apart):
    here, dodai.wrapper = dodai.wrapper, apart.enter_command(dodai.project)
    dodai("up", "idna")
    dodai.wrapper = here
    up(dodai, "six")
    assert dodai.generation == 2 and versions(dodai) == ["1.0"] * 2
    assert "idna" in apart.path(dodai.project / ".dodai/gen/1/dodai/dodai.yaml").read_text()


def test_a_copy_of_the_project_is_not_taken_for_a_shared_one(dodai, network, served):
    dodai("up", "six")
    network["b"].sh(f"cp -a {dodai.project} /run/copy")
    network["b"].hide(dodai.project)
    network["b"].sh(f"cp -a /run/copy/. {dodai.project}")
    assert up(dodai)[0]["b"] == "current"
    network["b"].sh(f"rm {dodai.project}/.venv/lib/*/site-packages/six/__init__.py")
    assert up(dodai)[0]["b"] == "installed" and versions(dodai) == ["1.0"] * 2


def test_a_host_s_old_copy_of_a_local_package_is_not_called_installed(dodai, served, apart):
    there = directory_of(apart.path(dodai.project / "own"), OWN_SOURCE)
    directory_of(dodai.project / "own", {**OWN_SOURCE, "own/conversion.py": "EDITION = 2\n"})
    states, answer = up(dodai, "./own", status=1)
    assert states["b"] == "failed" and "own holds other code" in answer["findings"][0]["message"]
    (there / "own/conversion.py").write_text("EDITION = 2\n")
    assert up(dodai)[0]["b"] == "installed"


def test_a_host_s_old_copy_of_an_editable_package_is_noticed(dodai, served, apart):
    here = package_write(dodai.project / "own", "")
    package_write(apart.path(here), "")
    (here / "analysis.py").touch()
    dodai.write("dodai.yaml", "packages: [-e ./own]")
    assert up(dodai)[0]["b"] == "installed"
    (here / "src/own/__init__.py").write_text("EDITION = 2\n")
    refusal = dodai("run", "-H", "a,b", "-p", PORT, "--", "true", status=1).err
    assert "own 1.0 with the code" in refusal
    assert up(dodai, status=1)[0]["b"] == "failed"


def test_a_host_says_where_it_keeps_an_edited_spec(dodai, served, apart):
    up(dodai, "six")
    apart.path(dodai.project / "dodai.yaml").write_text("packages: [six]  # mine\n")
    (warning,) = up(dodai)[1]["warnings"]
    assert warning.startswith("on b: ") and warning.endswith(".dodai/saved/1-dodai.yaml")


def test_a_host_that_fails_or_is_dead_holds_up_no_other(dodai, host, network, served, apart):
    network.add("full", DODAI_HOST_ROOT=host.root).sh(f"mount -t tmpfs -o ro own {dodai.project}")
    network.add("dead")
    network.switch.ip("link set to-dead down")
    states, answer = up(dodai, "six", hosts="dead,full,b", status=3)
    assert states == {"dead": "unreachable", "full": "failed", "b": "installed"}
    messages = {finding["cause"]: finding["message"] for finding in answer["findings"]}
    assert "dead" in messages["ssh-launch-failed"]
    assert "on full: " in messages["host-install-failed"]
    assert "Read-only" in messages["host-install-failed"]


def test_mixed_hosts_each_take_their_target(dodai, tmp_path, network, served):
    dodai.write(
        "dodai.yaml",
        "packages: [six]\ntargets:\n  gpu: {gpu: H100, driver: 580.65, packages: [idna]}\n  cpu:\n",
    )
    node = FakeHost(tmp_path / "node").with_python(sys.executable).with_gpu()
    network.add("own", DODAI_HOST_ROOT=node.root).hide(dodai.project)
    network.add("sharing", DODAI_HOST_ROOT=node.root)
    states, answer = up(dodai, hosts="a,b,own,sharing", status=1)
    assert states == {"a": "local", "b": "shared", "own": "installed", "sharing": "failed"}
    assert answer["target"] == "cpu"
    assert "it needs the target gpu" in answer["findings"][0]["message"]
    assert network["own"].path(dodai.project / "dodai.lock").read_text() == dodai.read("dodai.lock")
    network["own"].sh(f"{dodai.project}/.venv/bin/python -c 'import idna'")
    dodai("run", "--", "python", "-c", "import idna", status=1)
    assert up(dodai, hosts="a,own")[0]["own"] == "current"


def test_sixteen_hosts(dodai, tmp_path, network, served):
    dodai("up", "six")
    for number in range(1, 17):
        fake = FakeHost(tmp_path / f"node{number}").with_python(sys.executable)
        fake.with_gpu(driver="550.54.15" if number == 3 else "580.178.04")
        network.add(f"node{number}", DODAI_HOST_ROOT=fake.root).hide(dodai.project)
    network["node9"].signal("sshd")
    states, _ = up(dodai, hosts="node[1-16]", status=3, env={"DODAI_FAN_OUT": 4})
    assert states.pop("node9") == "unreachable" and list(states.values()) == ["installed"] * 15

    network["node5"].sh(f"rm -r {dodai.project}/.venv/lib/*/site-packages/six*")
    out = dodai("doctor", "-H", "node[1-16]", "-p", PORT, status=1).out
    assert "node3 has driver 550.54.15, the other 14 have 580.178.04" in out
    assert "node5 has no six, the other 14 have 1.0" in out
    assert "ssh does not get to node9" in out


def test_doctor_says_where_a_fault_is(dodai, served, apart):
    served.add("needy", "1.0", "six")
    up(dodai, "needy")
    where = ["doctor", "-H", "a,b", "-p", PORT]
    assert "on 2 hosts" in dodai(*where, "--strict").out
    apart.sh(f"rm -r {dodai.project}/.venv/lib/*/site-packages/six*")
    answer = dodai(*where, "--json", status=1).json
    messages = {finding["cause"]: finding["message"] for finding in answer["findings"]}
    assert messages["pip-dependency-conflict"].startswith("on b: ")
    assert [host["facts"]["system"] for host in answer["hosts"]] == ["debian12"] * 2


def test_a_host_that_could_not_be_examined_is_not_called_healthy(dodai, network, served, tmp_path):
    (tmp_path / "site/catalog").mkdir(parents=True)
    network["b"].hide(tmp_path / "site")
    variables = {"DODAI_CATALOG": tmp_path / "site/catalog"}
    out = dodai("doctor", "-H", "a,b", "-p", PORT, env=variables, status=1).out
    assert "on b: `dodai host`" in out and "DODAI_CATALOG" in out


def test_an_agent_that_was_cut_off_is_sent_again(dodai, network, served):
    network["b"].hide(dodai.home / ".cache")
    dodai("doctor", "-H", "b", "-p", PORT)
    network["b"].sh(f"truncate -s 0 {dodai.home}/.cache/dodai/agents/*/dodai")
    dodai("doctor", "-H", "b", "-p", PORT)


def test_doctor_imports_on_each_host(dodai, served, apart):
    served.add("moody", "1.0", code="import socket; assert socket.gethostname() != 'b'")
    served.add("app", "1.0", "moody")
    up(dodai, "app")
    (finding,) = dodai("doctor", "-H", "a,b", "-p", PORT, "--imports", "--json").json["findings"]
    assert finding["cause"] == "import-failed" and finding["message"].startswith("on b: moody")


def test_doctor_with_no_environment_examines_the_machines(dodai, network, served):
    network["b"].sh("hostname a")
    result = dodai("doctor", "-H", "a,b", "-p", PORT, status=1)
    assert "host-name-duplicated" in result.out and "only the machines" in result.err


def test_a_hosts_name_is_not_taken_for_a_package(dodai):
    assert "-H b" in dodai("up", "--hosts", "b", status=2).err


def test_the_hosts_get_the_index_s_token_and_a_private_spec_stays_private(dodai, served, apart):
    served.password = dodai.env["INDEX_TOKEN"] = "secret"
    address = served.address.replace("://", "://user:${INDEX_TOKEN}@")
    dodai.write("dodai.yaml", f"packages: [six]\nindexes: {{default: '{address}'}}").chmod(0o600)
    assert up(dodai, env={"UV_NO_CACHE": "1"})[0]["b"] == "installed"
    assert apart.path(dodai.project / "dodai.yaml").stat().st_mode & 0o77 == 0


def test_a_host_follows_the_file_only_if_it_has_the_same(dodai, served, apart):
    dodai.write("requirements.txt", "six\n")
    assert up(dodai)[0]["b"] == "installed" and versions(dodai) == ["1.0"] * 2
    spec = apart.path(dodai.project / "dodai.yaml")
    assert "six" in spec.read_text() and "from" not in spec.read_text()
    apart.path(dodai.project / "requirements.txt").write_text("six\n")
    assert up(dodai)[0]["b"] == "current" and spec.read_text() == dodai.read("dodai.yaml")
