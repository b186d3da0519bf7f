"""Smoke-tests a new environment: smoke_test.py cpu|gpu (MODULE | @PACKAGE)...

Each framework runs a convolution and a matrix product forwards and backwards, and must get
numbers that were worked out by hand. A package's modules are found from its own metadata, and are
imported. Prints a verdict, the name and a detail, separated by tabs. The verdict is "pass", "fail",
"skip" if there is nothing to import, or "defer" if that takes a GPU. Runs on Python 3.6 and later.
"""

import contextlib
import csv
import fcntl
import functools
import glob
import importlib
import importlib.util
import itertools
import json
import os
import re
import signal
import sys
import tempfile
import traceback
import warnings
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

IMAGE = [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0], [6.0, 7.0, 8.0]]
WEIGHTS = [[1.0], [2.0]]
# With a 2x2 kernel of ones: half the sum of squares of convolve(IMAGE) @ WEIGHTS, and its
# gradient by the kernel.
LOSS = 2824.0
GRADIENT = [812.0, 1112.0, 1712.0, 2012.0]
TOLERANCE = 0.002  # GPUs may multiply in TensorFloat-32

# Modules that are imported into one process, so that their framework loads only once.
FAMILIES = [
    ["numpy", "torch", "torchvision", "torchaudio"],
    ["tensorflow", "keras"],
    ["jax", "flax"],
]
# The packages that need this module are forked from a process that has imported it. The other
# frameworks start threads, which a fork would lose.
SHARED = "torch"
IMPORT_SECONDS = 300
MOST_PROCESSES = 4  # each may take a gigabyte
PASSED, FAILED = 70, 71  # the statuses of a child that has given its verdicts

# What packages install by mistake.
STRAY = re.compile(
    r"_.*|tests?|testing|.*_tests?|test_.*|examples?|samples?|demos?|docs?|bench(marks?)?"
    r"|scripts?|tools?|setup|conftest|build|third_?party"
)
MODULE_FILE = re.compile(r"((?:(?!\d)\w+/)*(?!\d)\w+)\.(py|(cpython-.*\.|abi3\.)so)")
DRIVER_LIBRARY = re.compile(r"lib(cuda|nvcuvid|nvoptix|nvidia-[\w-]+)\.so")
NO_GPU = re.compile(
    r"libcuda\.so|nvidia-smi|NVMLError|Insufficient_?Driver|No_?Device\b|0 active drivers"
    r"|\b(no|not|cannot|needs?|requires?|only|without)\b[^.\n]* (GPUs?|CUDA(-capable)? devices?"
    r"|(NVIDIA|CUDA) driver)\b|\b(CUDA|GPU)( driver| device)?( version)? (is )?"
    r"(not (available|found|detected)|unavailable|required|insufficient)",
    re.IGNORECASE,
)

Job = Tuple[List[str], Callable[[], bool]]  # the names that it gives verdicts on, and its work


class CheckError(Exception):
    """The module imports, but does not do what the plan promised."""


def expect(what: str, got: Any, wanted: List[float]) -> None:
    numbers = [float(number) for number in got]
    if len(numbers) != len(wanted) or not all(
        abs(number - right) <= TOLERANCE * abs(right) for number, right in zip(numbers, wanted)
    ):
        raise CheckError(f"{what} is {numbers}, and should be {wanted}")


def expect_pass(loss: Any, gradient: Any, device: str, on_gpu: bool) -> str:
    if on_gpu != any(word in device.lower() for word in ("cuda", "gpu")):
        raise CheckError(f"it computed on {device}, against the plan")
    expect("the loss", [loss], [LOSS])
    expect("the gradient", gradient, GRADIENT)
    return f"forward and backward pass on {device}"


def check_torch(torch: Any, on_gpu: bool) -> str:
    if on_gpu and not torch.cuda.is_available():
        why = "is a CPU build" if torch.version.cuda is None else "sees no GPU"
        raise CheckError(f"the plan is for a GPU, but this torch {why}")
    device = "cuda" if on_gpu else "cpu"
    kernel = torch.ones(1, 1, 2, 2, device=device, requires_grad=True)
    image = torch.nn.functional.conv2d(torch.tensor([[IMAGE]], device=device), kernel)
    loss = (image[0, 0] @ torch.tensor(WEIGHTS, device=device)).pow(2).sum() / 2
    loss.backward()
    return expect_pass(loss.item(), kernel.grad.flatten().tolist(), str(loss.device), on_gpu)


def check_torchvision(torchvision: Any, on_gpu: bool) -> str:
    torch = importlib.import_module("torch")
    device = "cuda" if on_gpu else "cpu"
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]], device=device)
    kept = torchvision.ops.nms(boxes, torch.tensor([0.8, 0.9, 0.7], device=device), 0.5)
    expect("the list of boxes kept", kept.tolist(), [1, 2])
    return f"a compiled operator on {kept.device}"


def check_tensorflow(module: Any, on_gpu: bool) -> str:
    tf = module.compat.v1
    if not tf.executing_eagerly():
        tf.enable_eager_execution()
    if on_gpu and not tf.config.experimental.list_physical_devices("GPU"):
        raise CheckError("the plan is for a GPU, but TensorFlow sees none")
    with tf.device("/GPU:0" if on_gpu else "/CPU:0"):
        kernel = tf.ones([2, 2, 1, 1])
        with tf.GradientTape() as tape:
            tape.watch(kernel)
            image = tf.nn.conv2d(tf.reshape(IMAGE, [1, 3, 3, 1]), kernel, [1, 1, 1, 1], "VALID")
            loss = tf.reduce_sum(tf.matmul(tf.reshape(image, [2, 2]), WEIGHTS) ** 2) / 2
        gradient = tape.gradient(loss, kernel).numpy().flatten()
    return expect_pass(loss.numpy(), gradient, image.device.split("device:")[-1], on_gpu)


def check_jax(jax: Any, on_gpu: bool) -> str:
    array = importlib.import_module("jax.numpy")
    if on_gpu and jax.default_backend() == "cpu":
        raise CheckError("the plan is for a GPU, but JAX sees none")
    device = jax.devices("gpu" if on_gpu else "cpu")[0]

    def loss_of(kernel: Any) -> Any:
        image = jax.lax.conv(array.array([[IMAGE]]), kernel, (1, 1), "VALID")
        return array.sum((image[0, 0] @ array.array(WEIGHTS)) ** 2) / 2

    kernel = jax.device_put(array.ones((1, 1, 2, 2)), device)
    loss, gradient = jax.jit(jax.value_and_grad(loss_of))(kernel)
    return expect_pass(loss, gradient.flatten(), f"{device.platform}:{device.id}", on_gpu)


def check_keras(keras: Any, _on_gpu: bool) -> str:
    if int(keras.__version__.split(".")[0]) < 3:
        return "imported"
    layer = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    sums = keras.ops.convert_to_numpy(layer(keras.ops.convert_to_tensor(IMAGE)))
    expect("a layer's output", sums.flatten(), [3, 12, 21])
    return f"a layer on {keras.backend.backend()}"


def check_numpy(numpy: Any, _on_gpu: bool) -> str:
    expect("a product", numpy.dot(numpy.array(IMAGE)[:, :2], WEIGHTS).flatten(), [2, 11, 20])
    if "torch" in sys.modules or importlib.util.find_spec("torch"):
        importlib.import_module("torch").ones(1).numpy()
    return "a matrix product"


def check_xformers(_xformers: Any, _on_gpu: bool) -> str:
    """It imports even where its attention is missing, and says so only when that is asked for."""
    assert importlib.import_module("xformers.ops").memory_efficient_attention
    return "imported"


CHECKS: Dict[str, Callable[[Any, bool], str]] = {
    "torch": check_torch,
    "torchvision": check_torchvision,
    "tensorflow": check_tensorflow,
    "jax": check_jax,
    "keras": check_keras,
    "numpy": check_numpy,
    "xformers": check_xformers,
}


def normal(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def read_lines(*parts: str) -> List[str]:
    try:
        with open(os.path.join(*parts), encoding="utf-8", errors="replace") as file:
            return file.read().splitlines()
    except OSError:
        return []


@functools.lru_cache(maxsize=None)
def distributions() -> Dict[str, str]:
    """Returns the metadata directory of each installed package."""
    found: Dict[str, str] = {}
    for directory in filter(os.path.isdir, sys.path):
        for entry in os.listdir(directory):
            if entry.endswith((".dist-info", ".egg-info")):
                name = entry.rsplit(".", 1)[0].split("-")[0]
                found.setdefault(normal(name), os.path.join(directory, entry))
    return found


@functools.lru_cache(maxsize=None)
def requirements(package: str) -> List[str]:
    info = distributions().get(package)
    lines = read_lines(info, "METADATA") if info else []
    matches = [re.match(r"Requires-Dist: *([\w.-]+)(?!.*\bextra\b)", line) for line in lines]
    # An egg lists its requirements up to the first heading, where its extras begin.
    lines = read_lines(info, "requires.txt") if info else []
    matches += itertools.takewhile(bool, (re.match(r"([\w.-]+)", line) for line in lines))
    return [normal(match.group(1)) for match in matches if match]


def with_requirements(package: str) -> List[str]:
    """Returns the package and all that it depends on."""
    needed = [normal(package)]
    for name in needed:
        needed += set(requirements(name)).difference(needed)
    return needed


def needs_shared(package: str) -> bool:
    return SHARED in with_requirements(package) and SHARED in distributions()


@functools.lru_cache(maxsize=None)
def installed_files(package: str) -> List[str]:
    """Returns the package's files, relative to site-packages."""
    info = distributions().get(normal(package))
    if not info:
        # conda may have another name for a package than its metadata has.
        records = glob.glob(os.path.join(glob.escape(sys.prefix), "conda-meta", "*.json"))
        return [
            path.partition("site-packages/")[2]
            for record in records
            if normal(os.path.basename(record).rsplit("-", 2)[0]) == normal(package)
            for path in json.loads("".join(read_lines(record))).get("files", [])
        ]
    files = [row[0] for row in csv.reader(read_lines(info, "RECORD")) if row]
    if files and not any("/" not in path and path.endswith(".pth") for path in files):
        return files
    # An editable package and an egg list none of their modules, so Python's finders are asked.
    for name in read_lines(info, "top_level.txt") or [package.replace("-", "_")]:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
        if spec and spec.has_location and spec.origin:
            is_package = spec.submodule_search_locations
            files.append(f"{name}/__init__.py" if is_package else os.path.basename(spec.origin))
    return files


def direct_origin(package: str) -> str:
    """Returns the record of where a package is from, unless that is an index or a channel."""
    info = distributions().get(normal(package))
    # One of conda's still names the directory that it was built from.
    if not info or read_lines(info, "INSTALLER") == ["conda"]:
        return ""
    return "".join(read_lines(info, "direct_url.json"))


def is_local(package: str) -> bool:
    """Whether it was installed from a directory. `setup.py develop` leaves its metadata there."""
    info = distributions().get(normal(package), "")
    if info.endswith(".egg-info"):
        return not os.path.dirname(info).endswith("-packages")
    return '"dir_info"' in direct_origin(package)


def is_program(module: str, files: List[str]) -> bool:
    """Whether the module only starts a program of its name, and offers nothing to import."""
    inside = [path[len(module) + 1 :] for path in files if path.startswith(module + "/")]
    return (
        "__main__.py" in inside
        and any(path.endswith(f"/bin/{module}") for path in files)
        and all(path.startswith("_") for path in inside if path.endswith(".py"))
        and not any(path.endswith(".so") for path in inside)
    )


def modules_of(package: str) -> List[str]:
    """Returns the module that is named like the package, or else its public top-level ones."""
    files = installed_files(package)
    # A lone file in the user's own project may be a script, which an import would run.
    if is_local(package):
        files = [path for path in files if "/" in path or not path.endswith(".py")]
    packages: Set[str] = set()
    singles: Set[str] = set()
    for path in files:
        match = MODULE_FILE.fullmatch(path)
        if match and match.group(1).endswith("/__init__"):
            packages.add(os.path.dirname(match.group(1)).replace("/", "."))
        elif match and "/" not in path:
            singles.add(match.group(1))
    # Those in a namespace count too, as google.protobuf does.
    roots = sorted(
        name
        for name in packages | singles
        if not any(name[:at] in packages for at, letter in enumerate(name) if letter == ".")
    )
    public = [name for name in roots if not any(map(STRAY.fullmatch, name.split(".")))]
    # From a repository or an archive, only the lone file of the package's name is imported.
    is_own = bool(direct_origin(package))
    chosen = (
        [name for name in roots if normal(name) == normal(package) and name[0] != "_"]
        or [name for name in public if normal(name.split(".")[-1]) == normal(package)]
        or [name for name in public if name in packages and "." not in name]
        or [name for name in public if name in singles and not is_own]
    )
    return [name for name in chosen if not is_program(name, files)]


def load(module: str, users: List[str]) -> Any:
    """A compiled module may load only after its framework, and a part of a package only after one
    of the `users` that require it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        is_compiled = (error.path or "").endswith(".so")
        for package in [SHARED] * is_compiled + users:
            with contextlib.suppress(Exception):
                for first in modules_of(package):
                    importlib.import_module(first)
                return importlib.import_module(module)
        raise


def causes(error: Optional[BaseException]) -> List[BaseException]:
    """Returns the error and those that led to it, the first one last."""
    chain: List[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def wants_gpu(error: BaseException) -> bool:
    """Whether the first cause of an error is that there is no driver or no GPU."""
    text = "\n".join(map(last_line, causes(error)))
    missing = re.findall(r"(?<!\S)(\S+): cannot open shared object file", text)
    if missing:
        return all(DRIVER_LIBRARY.search(name) for name in missing)
    is_broken = re.search("undefined symbol|No module named|cannot import name", str(error))
    return not is_broken and bool(NO_GPU.search(text))


def last_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def fork(work: Callable[[], bool]) -> int:
    """Starts a child process, which ends with PASSED or FAILED if its work returns."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy's threads are prepared for a fork
        child = os.fork()
    if child:
        return child
    status = 1
    try:
        status = PASSED if work() else FAILED
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def ending(status: int) -> str:
    if os.WIFSIGNALED(status):
        return f"Python died of {signal.Signals(os.WTERMSIG(status)).name}"
    return f"Python exited with status {os.WEXITSTATUS(status)}"


def isolate(scratch: str) -> None:
    """Keeps what a package does on import away from the user's work."""
    # An import may write files, which must not replace the user's.
    os.chdir(scratch)
    os.environ["PWD"] = scratch
    # Someone may be training on this GPU.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # A package may read its arguments or ask a question when it is imported.
    del sys.argv[1:]
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


class SmokeTest:
    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu = on_gpu
        self.lock = os.path.abspath("verdicts.lock")
        # Whatever the packages print must stay apart from the verdicts.
        self.verdicts = os.dup(1)
        os.dup2(2, 1)

    def emit(self, verdict: str, name: str, detail: str) -> bool:
        """The detail stays whole, since a part of a secret could not be masked."""
        line = f"{verdict}\t{name}\t{' '.join(detail.split())}\n"
        # A pipe would mix the long lines of two processes.
        with open(self.lock, "w") as lock, open(self.verdicts, "wb", closefd=False) as verdicts:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            verdicts.write(line.encode(errors="replace"))
        return verdict != "fail"

    def check_module(self, name: str) -> bool:
        try:
            module = importlib.import_module(name)
            detail = CHECKS[name](module, self.on_gpu) if name in CHECKS else "imported"
        except CheckError as error:
            return self.emit("fail", name, str(error))
        except Exception as error:
            traceback.print_exc()
            return self.emit("fail", name, last_line(error))
        return self.emit("pass", name, detail)

    def check_family(self, names: List[str]) -> bool:
        return all(self.check_module(name) for name in names)

    def check_package(self, package: str, users: List[str]) -> bool:
        signal.alarm(IMPORT_SECONDS)
        modules = modules_of(package)
        deferred = None
        for module in modules:
            try:
                loaded = load(module, users)
                if module in CHECKS:
                    CHECKS[module](loaded, self.on_gpu)
            except BaseException as error:
                if self.on_gpu or not wants_gpu(error):
                    traceback.print_exc()
                    return self.emit("fail", package, last_line(error))
                deferred = deferred or last_line(error)
        if deferred:
            return self.emit("defer", package, deferred)
        if not modules:
            return self.emit("skip", package, "it has no module to import")
        return self.emit("pass", package, "imported")

    def run_after_shared(self, jobs: List[Job]) -> bool:
        try:
            importlib.import_module(SHARED)
        except Exception:
            traceback.print_exc()  # each job meets this again, and reports it
        return self.run(jobs)

    def finish(self, running: Dict[int, List[str]]) -> bool:
        """Waits for one child, and gives the verdict for one that has crashed."""
        child, status = os.wait()
        names = running.pop(child, None)
        if names is None or os.WEXITSTATUS(status) in (PASSED, FAILED):
            return names is None or os.WEXITSTATUS(status) == PASSED
        detail = ending(status)
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM:
            detail = f"its import had not finished after {IMPORT_SECONDS} s"
        return self.emit("fail", ", ".join(names), detail)

    def run(self, jobs: List[Job]) -> bool:
        """Runs each job in a child process, several at a time."""
        running: Dict[int, List[str]] = {}
        has_passed = True
        for names, work in jobs:
            while len(running) >= min(MOST_PROCESSES, len(os.sched_getaffinity(0))):
                has_passed &= self.finish(running)
            running[fork(work)] = names
        while running:
            has_passed &= self.finish(running)
        return has_passed


def check_all(test: SmokeTest, *names: str) -> int:
    modules = [name for name in names if name[0] not in "@="]
    groups = [[name for name in modules if name in family] for family in FAMILIES]
    groups += [[name] for name in modules if not any(name in family for family in FAMILIES)]
    alone: List[Job] = []
    sharing: List[Job] = []
    for group in filter(None, groups):
        job = group, functools.partial(test.check_family, group)
        (sharing if SHARED in group else alone).append(job)
    named = [name[1:] for name in names if name[0] in "@="]
    for package in (name[1:] for name in names if name[0] == "@"):
        users = [name for name in named if normal(package) in requirements(normal(name))]
        job = [package], functools.partial(test.check_package, package, users)
        (sharing if needs_shared(package) else alone).append(job)
    if len(sharing) > 1:
        sharing = [([SHARED], functools.partial(test.run_after_shared, sharing))]
    return 0 if test.run(sharing + alone) else 1


def main(device: str, *names: str, kind: Callable[[bool], SmokeTest] = SmokeTest) -> int:
    with tempfile.TemporaryDirectory(prefix="dodai-") as scratch:
        isolate(scratch)
        return check_all(kind(device == "gpu"), *names)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
