"""Runs the interop layer's tests that are written in C."""

import shutil
import subprocess
import sys

import pytest
from cmocka import fail_each_call, run_group
from support import CUDA, ROOT, environment, run

pytestmark = [pytest.mark.vulkan, pytest.mark.part("rest")]

GROUPS = [
    pytest.param("slots", marks=pytest.mark.host),
    pytest.param("frames", marks=[pytest.mark.threads, pytest.mark.part("frames")]),
    pytest.param("devices", marks=pytest.mark.host),
    pytest.param("ring", marks=pytest.mark.threads),
    pytest.param("resize", marks=pytest.mark.threads),
    "misuse",
    "objects",
    "handles",
    pytest.param("kinds", marks=pytest.mark.part("kinds")),
    "stuck",
    pytest.param("launch", marks=pytest.mark.host),
    "pools",
    pytest.param("graphs", marks=pytest.mark.host),
    pytest.param("cuda", marks=pytest.mark.cuda),
    pytest.param("cuda-contexts", marks=pytest.mark.cuda),
]


@pytest.mark.quick
@pytest.mark.parametrize("group", GROUPS)
def test_core(group):
    run_group(group)


@pytest.mark.threads
@pytest.mark.part("renderers")
@pytest.mark.parametrize(
    "program",
    ["test-guest", pytest.param("test-guest-volk", marks=pytest.mark.host), "test-renderer", "test-addresses"],
)
def test_inside_a_renderer(program):
    assert "PASSED" in run(program).stderr


@pytest.mark.part("gl")
@pytest.mark.parametrize(
    ("system", "vendor", "way"),
    [
        ("egl", None, "shared" if CUDA else "copied"),
        ("glx", "mesa", "copied"),
        pytest.param("glx", "nvidia", "shared", marks=pytest.mark.cuda),
        pytest.param("egl", None, "asked", marks=pytest.mark.cuda),
    ],
)
def test_opengl_as_a_side(system, vendor, way, x_server):
    """On a GPU, Mesa's GLX gives CUDA tensors and a GL that cannot import."""
    done = run("test-gl", system, way, env=x_server.env | {"__GLX_VENDOR_LIBRARY_NAME": vendor})
    assert done.stderr.count("PASSED") == 2 and done.stderr.count("copied through the host") == (way == "copied")


@pytest.mark.cuda
@pytest.mark.parametrize("program", ["test-kernels", "test-cuda-graphs"])
def test_kernels_in_a_queue(program):
    assert "PASSED" in run(program).stderr


@pytest.mark.plain
@pytest.mark.host
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("generation", ["oldest", "sm_90", "newest"])
def test_machine_code_is_read(generation, tmp_path):
    known = subprocess.check_output(["nvcc", "--list-gpu-code"], text=True).split()
    known = sorted((name for name in known if name[3:].isdecimal() and int(name[3:]) >= 70), key=lambda n: int(n[3:]))
    architecture = {"oldest": known[0], "newest": known[-1]}.get(generation, generation)
    cubin = tmp_path / "uses.cubin"
    subprocess.run(["nvcc", "-cubin", f"-arch={architecture}", ROOT / "tests/interop/uses.cu", "-o", cubin], check=True)
    run_group("cubins", TP_CUBIN=cubin)


@pytest.mark.part("faults")
@pytest.mark.parametrize("test", ["contexts", "rings", "pools", pytest.param("modules", marks=pytest.mark.cuda)])
def test_each_call_fails_in_turn(test, x_server, tmp_path):
    fail_each_call(test, x_server, tmp_path)


@pytest.mark.plain
@pytest.mark.alone
@pytest.mark.parametrize("group", ["soak", pytest.param("cuda-full", marks=pytest.mark.cuda)])
def test_memory(group):
    """Without the validation layer, which keeps memory of its own."""
    print(run_group(group, VK_INSTANCE_LAYERS=None))


@pytest.mark.cuda
@pytest.mark.part("compute-sanitizer")
def test_compute_sanitizer_finds_nothing_in_the_random_copies():
    tool = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    tests = ["interop/test_copies.py::test_random_copies", "picture/test_pictures.py::test_random_tensors_and_options"]
    command = [tool, "--error-exitcode", "9", "--padding", "64", sys.executable, "-m", "pytest", "-q", *tests]
    done = subprocess.run(command, cwd=ROOT / "tests", env=environment(TP_CASES=12), capture_output=True, text=True)
    assert done.returncode == 0 and "ERROR SUMMARY: 0 errors" in done.stdout, done.stdout[-4000:]
