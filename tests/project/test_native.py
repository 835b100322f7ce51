"""Runs the cmocka programs in tests/c."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, environment, run

GROUPS = [
    pytest.param("slots", marks=pytest.mark.host),
    pytest.param("scene", marks=pytest.mark.host),
    pytest.param("route", marks=pytest.mark.host),
    pytest.param("frames", marks=pytest.mark.threads),
    pytest.param("channel", marks=pytest.mark.threads),
    "curve",
    pytest.param("devices", marks=pytest.mark.host),
    pytest.param("ring", marks=pytest.mark.threads),
    pytest.param("resize", marks=pytest.mark.threads),
    "objects",
    "kinds",
    "stuck",
    pytest.param("launch", marks=pytest.mark.host),
    "steady",
    pytest.param("cuda", marks=pytest.mark.cuda),
]


@pytest.mark.parametrize("group", GROUPS)
def test_core(group):
    assert "PASSED" in run("test-core", group).stderr


@pytest.mark.threads
@pytest.mark.parametrize("program", ["test-guest", "test-guest-volk", "test-renderer"])
def test_inside_a_renderer(program):
    assert "PASSED" in run(program).stderr


@pytest.mark.cuda
def test_kernels_in_a_queue():
    assert "PASSED" in run("test-kernels").stderr


@pytest.mark.parametrize(
    "objects",
    [
        "contexts",
        "rings",
        "painters",
        "feeds",
        pytest.param("modules", marks=pytest.mark.cuda),
        *(pytest.param(n, marks=pytest.mark.host) for n in ("viewers", "watchers")),
    ],
)
def test_each_call_fails_in_turn(objects, x_server, tmp_path):
    assert "1 test(s)" in run("test-faults", objects, env={"XDG_RUNTIME_DIR": tmp_path, **x_server.env}).stderr


@pytest.mark.host
@pytest.mark.plain
def test_a_device_that_makes_no_swapchain_is_passed_over(x_server, tmp_path):
    manifest = json.loads(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*")).read_text())
    library = manifest["ICD"]["library_path"]
    library = library if Path(library).is_absolute() else next(Path("/usr/lib").glob(f"*-linux-gnu/{library}"))
    for name in "ab":
        manifest["ICD"]["library_path"] = str(shutil.copy(library, tmp_path / f"{name}.so"))
        (tmp_path / f"{name}.json").write_text(json.dumps(manifest))
    drivers = dict.fromkeys(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], f"{tmp_path}/a.json:{tmp_path}/b.json")
    assert "1 test(s)" in run("test-faults", "a_device_*", env=drivers | x_server.env).stderr


@pytest.mark.plain
@pytest.mark.alone
@pytest.mark.parametrize("group", ["soak", pytest.param("cuda-full", marks=pytest.mark.cuda)])
def test_memory(group):
    """Without the validation layer, which keeps memory of its own."""
    done = run("test-core", group, env={"VK_INSTANCE_LAYERS": None})
    print(done.stdout)
    assert "PASSED" in done.stderr


@pytest.mark.cuda
def test_compute_sanitizer_finds_nothing_in_the_random_copies():
    tool = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    tests = [ROOT / "tests/interop/test_copies.py", ROOT / "tests/picture/test_pictures.py", "-q", "-k", "random"]
    command = [tool, "--error-exitcode", "9", "--padding", "64", sys.executable, "-m", "pytest", *tests]
    done = subprocess.run(command, env=environment(TP_CASES=12), capture_output=True, text=True)
    assert done.returncode == 0 and "ERROR SUMMARY: 0 errors" in done.stdout, done.stdout[-4000:]
