"""`backend="mpi"` on real torch and real MPI. The ranks' own programs are in ranks/."""

import os
import shutil
import subprocess
import sys

import pytest

from support.hosts import FakeHost
from support.runner import ROOT, Dodai

pytestmark = pytest.mark.real
slow = pytest.mark.slow
RANKS = ROOT / "tests/ranks"
NEWEST, OLDEST = "torch", "torch==2.1.2"
ANY_USER_ANY_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "MPIEXEC_TIMEOUT": "400",
}
WAYS = {"shared": {}, "network": {"DODAI_MPI_SHARED_MEMORY": "0"}}
SUM = """
import torch, torch.distributed as dist
dist.init_process_group("mpi")
tensor = torch.ones(1)
dist.all_reduce(tensor)
print(f"sum {int(tensor)};", end="", flush=True)
"""


@pytest.fixture(
    scope="module",
    params=[
        (NEWEST, "openmpi"),
        pytest.param((OLDEST, "mpich"), marks=slow),
        pytest.param((NEWEST, "mpich"), marks=slow),
        pytest.param((OLDEST, "openmpi"), marks=slow),
        pytest.param(("torch==2.6.0", "openmpi"), marks=slow),
    ],
    ids="-".join,
)
def stack(request, tmp_path_factory):
    torch, mpi = request.param
    if torch == OLDEST and sys.version_info >= (3, 12):
        pytest.skip("torch 2.1 has no wheel for this Python")
    directory = tmp_path_factory.mktemp("mpi")
    dodai = Dodai(directory, FakeHost(directory / "host").with_python(sys.executable))
    dodai.with_real_indexes().env.update(ANY_USER_ANY_MACHINE)
    # torch 2.1 imports `packaging`, and does not say so.
    dodai("up", torch, mpi, "numpy", "packaging")
    dodai.torch, dodai.mpi = torch, mpi
    yield dodai
    shutil.rmtree(directory)


def mpirun(stack, ranks, *arguments, launcher="mpirun", **options):
    return stack("run", "--", launcher, "-n", str(ranks), "python", *arguments, **options)


def cause_in(stack, result):
    log = stack.write("log", result.out + result.err)
    return stack("explain", log, "--json", status=1).json["findings"][0]["cause"]


def on_the_newest(stack):
    if (stack.torch, stack.mpi) != (NEWEST, "openmpi"):
        pytest.skip("one stack shows it")


@pytest.mark.parametrize(
    ("ranks", "way"),
    [
        (2, "shared"),
        (3, "shared"),
        (3, "network"),
        *(pytest.param(ranks, "shared", marks=slow) for ranks in (1, 4, 6)),
        *(pytest.param(ranks, "network", marks=slow) for ranks in (2, 4, 6)),
    ],
)
def test_random_collectives_agree_with_gloo(stack, ranks, way):
    seeds = os.environ.get("DODAI_SEEDS", f"{ranks}000:{ranks}{250 if ranks == 2 else 120}")
    told = mpirun(stack, ranks, RANKS / "oracle.py", seeds, env=WAYS[way]).out.split()
    assert told[0] == "agreed," and int(told[1]) > 20


@pytest.mark.parametrize(
    ("ranks", "way"), [(2, "shared"), *(pytest.param(3, way, marks=slow) for way in WAYS)]
)
def test_tensors_of_a_gpu_are_staged_in_parts_and_in_order(stack, ranks, way):
    on_the_newest(stack)
    assert mpirun(stack, ranks, RANKS / "staged.py", env=WAYS[way]).out == "staged;" * ranks


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="there is no GPU")
@pytest.mark.parametrize("direct", [None, "0"])
def test_random_collectives_on_a_gpu(stack, direct):
    env = {"CUDA_VISIBLE_DEVICES": None, "DODAI_MPI_CUDA_AWARE": direct}
    assert "agreed" in mpirun(stack, 2, RANKS / "oracle.py", "0:600", "cuda", env=env).out


@pytest.mark.parametrize("way", ["shared", pytest.param("network", marks=slow)])
def test_each_feature(stack, way):
    wanted = (RANKS / "features.py").read_text().count("\n@feature\n")
    assert mpirun(stack, 2, RANKS / "features.py", env=WAYS[way]).out.count("pass ") == wanted


def test_faults_are_noticed_over_the_network(stack):
    names = [
        "ranks_that_disagree_all_get_an_exception",
        "a_message_of_another_size_is_an_exception",
        "waits_time_out",
        "an_interrupted_collective_ends_its_group",
    ]
    told = mpirun(stack, 2, RANKS / "features.py", *names, env=WAYS["network"]).out
    assert told.count("pass ") == len(names)


@slow
@pytest.mark.parametrize("way", WAYS)
def test_more_than_two_gibibytes(stack, way):
    assert mpirun(stack, 2, RANKS / "large.py", env=WAYS[way]).out.count("True") == 2


@slow
@pytest.mark.parametrize("way", WAYS)
def test_the_extension_is_clean_under_the_sanitizers(stack, way, tmp_path):
    on_the_newest(stack)
    flags = {"CFLAGS": "-g -fsanitize=address,undefined -fno-sanitize-recover=all"}
    install = [
        "uv",
        "pip",
        "install",
        "--no-cache",
        "--target",
        tmp_path,
        ROOT / "python/dodai_mpi",
    ]
    stack("run", "--", *install, env=flags)
    libraries = [
        subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    variables = [f"PYTHONPATH={tmp_path}", f"LD_PRELOAD={':'.join(libraries)}"]
    python = ["env", *variables, "ASAN_OPTIONS=detect_leaks=0", "python"]
    for ranks, *program in (3, "oracle.py", "0:100"), (2, "features.py"):
        command = ["mpirun", "-n", str(ranks), *python, RANKS / program[0], *program[1:]]
        stack("run", "--", *command, env=WAYS[way], timeout=900)


@slow
def test_gloos_abort_at_exit_needs_no_mpi(stack):
    if stack.torch != OLDEST:
        pytest.skip("the script forces it only in this release")
    (site,) = stack.project.glob(".venv/lib/*/site-packages")
    command = ["python", "-S", RANKS / "gloo_exit.py"]
    result = stack("run", "--", *command, env={"PYTHONPATH": site}, status=None)
    assert result.status and "terminate called without an active exception" in result.err


@slow
def test_a_rank_that_freezes_inside_mpi_ends_the_job(stack):
    result = mpirun(stack, 2, RANKS / "endings.py", "freeze", status=1, env=WAYS["network"])
    assert "rank 0 timed out after 1 s inside a call of MPI" in result.err


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("raise", 1, "KeyError: 'the fault of rank 1'"),
        ("exit-3", 3, ""),
        ("exit-0", 1, "of 1000000 float32 can never finish: rank 1 has exited"),
        pytest.param(
            "exit-0-recv",
            1,
            "from any rank with tag 0 can never finish: rank 1 has exited",
            marks=slow,
        ),
        pytest.param(
            "exit-0-group", 1, "making a group can never finish: rank 1 has exited", marks=slow
        ),
        pytest.param("atexit", 0, "met at exit", marks=slow),
        pytest.param("finish-early", 0, "rank 0 got 2000000", marks=slow),
        pytest.param("freeze", 1, "float32 timed out after 1 s of waiting", marks=slow),
        ("interrupt", None, "KeyboardInterrupt"),
    ],
)
def test_one_ranks_end_leaves_nobody_waiting(stack, ending, status, words):
    result = mpirun(stack, 2, RANKS / "endings.py", ending, status=status, timeout=200)
    assert words in result.out + result.err
    assert (result.status == 0) == (status == 0)


def test_torchrun_is_refused(stack):
    on_the_newest(stack)
    stack.write("sum.py", SUM)
    options = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    result = stack("run", "--", "torchrun", *options, "--local-addr=127.0.0.1", "sum.py", status=1)
    assert "wrong launcher: torchrun started 2 processes" in result.err and not result.out
    assert cause_in(stack, result) == "mpi-launcher-mismatch"


def test_the_other_mpis_launcher_is_refused(stack):
    other = stack.home / "other"
    name = {"openmpi": "mpich", "mpich": "openmpi"}[stack.mpi]
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, other], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", other, name], check=True)
    result = mpirun(stack, 2, "-c", SUM, launcher=other / "bin/mpirun", status=None)
    assert result.status and "sum" not in result.out
    assert cause_in(stack, result) == "mpi-launcher-mismatch"


def test_processes_that_the_script_spawns_are_refused(stack):
    on_the_newest(stack)
    code = SUM.replace('"mpi"', '"mpi", rank=0, world_size=4')
    assert "was told 4 processes" in stack("run", "--", "python", "-c", code, status=1).err


def test_a_world_of_gloo_may_have_a_group_of_mpi(stack):
    code = SUM.replace('"mpi")', '"gloo", "file://" + os.path.abspath("meeting"), None, 2, rank)')
    code = code.replace(", None, 2, rank", ", world_size=2, rank=rank")
    code = code.replace(
        "all_reduce(tensor", 'all_reduce(tensor, group=dist.new_group(backend="mpi")'
    )
    rank = "int(os.environ.get('PMI_RANK') or os.environ['OMPI_COMM_WORLD_RANK'])"
    assert mpirun(stack, 2, "-c", f"import os; rank = {rank}{code}").out.count("sum 2;") == 2


def test_barriers_after_each_new_group_have_a_store(stack):
    on_the_newest(stack)
    code = SUM + 'dist.barrier(dist.new_group(backend="gloo"))'
    told = mpirun(stack, 2, "-c", code, env={"TORCH_DIST_INIT_BARRIER": "1"}).out
    assert told.count("sum 2;") == 2


def test_nothing_is_loaded_before_it_is_needed(stack):
    on_the_newest(stack)
    code = """
import sys
def loaded():
    ours = sorted(name for name in sys.modules if "dodai_mpi" in name)
    return ours, "libmpi" in open("/proc/self/maps").read()
print(*loaded(), "typing" in vars(sys.modules["dodai_mpi"]))
import torch.distributed
print(*loaded(), torch.distributed.is_mpi_available())
"""
    assert stack.python(code).splitlines() == [
        "['dodai_mpi'] False False",
        "['dodai_mpi', 'dodai_mpi.errors', 'dodai_mpi.patch'] False True",
    ]


def test_an_unknown_torch_gets_a_clear_message(stack):
    code = "import torch.distributed.distributed_c10d as c10d; del c10d.scatter\n"
    code += "del c10d._new_process_group_helper; c10d.scatter_object_list = None"
    error = stack("run", "--", "python", "-c", code + SUM, status=1).err
    assert "dodai_mpi does not know the internals of torch" in error
    assert "it has no _new_process_group_helper" in error and "a group's scatter" in error


@slow
def test_it_installs_alone_against_the_systems_mpi_and_beside_mpi4py(stack):
    on_the_newest(stack)
    if not os.path.exists("/usr/bin/mpicc"):
        pytest.skip("the system has no MPI")
    venv, env = (
        stack.home / "alone",
        {**os.environ, **ANY_USER_ANY_MACHINE, "PATH": "/usr/bin:/bin"},
    )
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    stack("export", "dodai-mpi")
    install = [venv / "bin/pip", "install", "-q"]
    subprocess.run([*install, "--no-index", stack.project / "dodai-mpi"], env=env, check=True)
    subprocess.run([*install, "mpi4py"], check=True)
    (site,), (lender,) = (
        each.glob("lib/*/site-packages") for each in (venv, stack.project / ".venv")
    )
    (site / "torch.pth").write_text(f"{lender}\n")
    code = "from mpi4py import MPI" + SUM + "MPI.COMM_WORLD.barrier()"
    command = ["mpirun", "-n", "2", venv / "bin/python", "-c", code]
    assert subprocess.check_output(command, env=env, text=True).count("sum 2;") == 2
    command[-1] = code.replace("MPI.COMM", "assert dist.get_rank(); MPI.COMM")
    assert subprocess.run(command, env=env, capture_output=True, timeout=200).returncode == 1
