"""`provider: system`: a stack on the torch of an image or a module, which is never replaced."""

import json
import subprocess
import sys

import pytest

from support.index import make_wheel
from support.minitorch import addon_files, contents, directory_of

NGC = "2.9.0a0+50eac811a6.nv25.9"
SPEC = "packages:\n  torch: {provider: system}\n"


@pytest.fixture
def image(online_torch, index, tmp_path):
    """Puts a Python first on PATH that has a torch of its own, which no index has."""
    dodai, root = online_torch, tmp_path / "image"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root], check=True)
    built = next(data for file, (name, data) in index.files.items() if name == "torch")
    (tmp_path / "built.whl").write_bytes(built)
    unpacked = tmp_path / "unpacked"
    subprocess.run([sys.executable, "-m", "zipfile", "-e", tmp_path / "built.whl", unpacked])
    files = {
        str(path.relative_to(unpacked)): path.read_bytes()
        for path in unpacked.glob("torch/**/*")
        if path.is_file()
    }

    def install(name, version, *requires, **options):
        file, data = make_wheel(name, version, requires, **options)
        (tmp_path / file).write_bytes(data)
        words = ["uv", "pip", "install", "-q", "--no-deps", "--python", root, tmp_path / file]
        subprocess.run(words, env=dodai.variables(UV_LINK_MODE="copy"), check=True)

    def install_torch(version, cuda=None):
        own = {
            **files,
            "torch/version.py": f"cuda: str = {cuda!r}\n",
            f"torch-{version}.data/scripts/torchrun": "#!python\nimport sys; print(sys.prefix)\n",
        }
        install("torch", version, "sympy", "kernels==1.0", "absent", files=own)

    install_torch(NGC)
    install("kernels", "1.0")
    install("sympy", "1.0")
    install("unrelated", "1.0", "missing")
    install(
        "vision", "0.5+own", "torch", files={"vision/_C.so": files["torch/lib/libtorch_cpu.so"]}
    )
    for name, version in ("sympy", "1.0"), ("sympy", "2.0"), ("kernels", "1.0"), ("vision", "9.0"):
        index.add(name, version)
    dodai.env["PATH"] = f"{root}/bin:{dodai.env['PATH']}"
    dodai.env["PYTHONDONTWRITEBYTECODE"] = "1"
    dodai.image, dodai.install_torch, dodai.install = root, install_torch, install
    return dodai


def providers(dodai):
    return {package["name"]: package["provider"] for package in dodai.lock["packages"]}


def test_the_stack_is_built_on_the_images_torch(image, index):
    index.add("timm", "1.0", "torch>=2", "vision", code="import torch, vision")
    image.write("dodai.yaml", SPEC + "  timm:\n")
    before = contents(image.image)
    result = image("up")
    assert "torch 2.9.0a0" in result.out and "warning" not in result.err
    assert result.err.count("Installing") == 1
    assert image.locked["torch"] == NGC and image.locked["sympy"] == "2.0"
    own = {name for name, provider in providers(image).items() if provider == "system"}
    assert own == {"torch", "kernels", "vision"}
    place = image.python("import os, torch; print(os.path.realpath(torch.__file__))")
    assert place.startswith(str(image.image))
    assert "/.dodai/gen/1" in image("run", "torchrun").out
    image("run", "python", "-c", "import unrelated", status=1)
    assert "Up to date" in image("up", "--locked").out
    image("doctor")

    image("remove", "timm")
    assert "vision" not in image.locked
    assert "saved" not in image("gc", "--yes").out
    assert not (image.project / ".dodai/gen/1").exists()
    assert contents(image.image) == before


@pytest.mark.parametrize("line", ["newer", "torchvision==0.25.0", "indirect"])
def test_a_package_that_would_replace_it_is_a_conflict(image, index, line):
    index.add("torch", "2.11.0")
    index.add("newer", "1.0", "torch>=2.10")
    index.add("indirect", "1.0", "newer")
    image.write("dodai.yaml", SPEC + f"  {line}:\n")
    result = image("up", status=1)
    assert f"system's torch {NGC}" in " ".join((result.out + result.err).split())
    assert not (image.project / ".venv").exists()


def test_an_add_on_is_compiled_against_it(image, index):
    index.add("six", "1.0")
    files = addon_files(image.build_log, requires=["torch", "six"])
    directory_of(image.project / "addon", files)
    image.write("dodai.yaml", SPEC + "  ./addon:\n")
    image("up")
    assert image.lock["builds"][0]["against"] == ["torch"]
    assert [package["name"] for package in image.lock["packages"]].count("torch") == 1
    image.python("import torch, addon, six")
    assert "Up to date" in image("up").out


def test_a_compiled_package_of_the_image_binds_nothing_and_can_be_rebuilt(image, index):
    library = next(image.image.glob("lib/*/site-packages/vision/_C.so")).read_bytes()
    image.install("idna", "1.0")
    image.install("addon", "0.1", "torch", "idna==1.0", files={"addon/_C.so": library})
    index.add("idna", "2.0")
    image.write("dodai.yaml", SPEC + "  idna: '>=2'\n")
    image("lock")
    directory_of(image.project / "addon", addon_files(image.build_log, requires=["torch"]))
    image("add", "addon @ ./addon")
    assert len(image.builds()) == 1 and "addon" not in providers(image)


def test_another_image_makes_the_lock_out_of_date(image):
    image.write("dodai.yaml", SPEC)
    image("up")
    image.install_torch("2.10.0a0+nv25.12")
    assert "has 2.10.0a0+nv25.12" in image("up", "--locked", status=1).err
    image("up")
    assert (image.locked["torch"], image.generation) == ("2.10.0a0+nv25.12", 2)


def test_its_cuda_is_the_stacks(image, host):
    image.install_torch(NGC, "13.0")
    image.write("dodai.yaml", SPEC)
    host.with_gpu(driver="535.104.05")
    assert "driver" in image("plan", status=1).out
    host.write("usr/local/cuda/compat/lib.real/libcuda.so.580.82.07", "")
    answer = image("plan", "--json").json
    assert (answer["components"]["cuda"]["version"], answer["device"]) == ("13.0", "gpu")
    assert not [step for step in answer["steps"] if step["root"]]


def test_numpy_stays_at_the_major_version_that_it_was_compiled_for(image, index):
    image.install("numpy", "1.26.4")
    for version in "1.26.4", "2.2.6":
        index.add("numpy", version)
    image.write("dodai.yaml", SPEC + "  numpy:\n")
    assert image("lock", "--json").json["targets"][0]["components"]["numpy"]["version"] == "1.26.4"


def test_a_module_that_sets_pythonpath(image):
    site = next(image.image.glob("lib/*/site-packages"))
    image.env["PATH"] = image.env["PATH"].split(":", 1)[1]
    image.write("dodai.yaml", SPEC)
    assert "no Python here has it" in image("up", status=1).err
    answer = image("lock", "--json", env={"PYTHONPATH": site}).json
    assert json.dumps(answer).count("2.9.0a0") == 1


@pytest.mark.parametrize(
    ("more", "command", "words"),
    [
        ("installer: conda\n", ["up"], "needs `installer: uv`"),
        ("targets: {a: {}}\n", ["lock"], "only on its own machine"),
        ("", ["export", "sh"], "cannot be exported"),
    ],
)
def test_what_does_not_go_with_it(image, more, command, words):
    image.write("dodai.yaml", SPEC + more)
    assert words in image(*command, status=2).err


def test_a_package_that_the_system_has_built_again_is_linked_and_proven_again(image):
    image.write("dodai.yaml", SPEC)
    image("up")
    assert "Up to date" in image("up").out
    image.install("kernels", "1.0", files={"more.py": ""}, code="import more")
    assert "Ready" in image("up").out and image.python("import kernels; print(1)") == "1"
