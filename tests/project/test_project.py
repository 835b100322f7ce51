"""Rules about the source and the built library."""

import json
import re
import sys
from pathlib import Path

import pytest
from support import BUILD, ROOT, call

pytestmark = [pytest.mark.host, pytest.mark.plain]

LIBRARY = BUILD / "lib" / "libtensorpane.so.1"
ABI = (ROOT / "tests" / "abi.txt").read_text()
FUNCTIONS = set(re.findall(r"^function (\w+)", ABI, re.M))


def sources(*folders):
    suffixes = (".c", ".h", ".cpp", ".cu", ".cuh")
    return {
        str(p.relative_to(ROOT)): p.read_text() for f in folders for p in (ROOT / f).rglob("*") if p.suffix in suffixes
    }


def files_that_call(pattern, *folders):
    return sorted(name for name, text in sources(*folders).items() if re.search(pattern, text))


def test_only_the_benchmarks_baseline_synchronises_the_device():
    calls = r"cudaDeviceSynchronize|cudaThreadSynchronize|cuCtxSynchronize"
    assert files_that_call(calls, "src", "kernels", "examples", "tests") == ["examples/bench/gl_rows.c"]


def test_the_library_waits_for_no_stream_event_or_device():
    assert files_that_call(r"cu\w+Synchronize|vkDeviceWaitIdle", "src", "kernels") == []
    assert files_that_call(r"vkQueueWaitIdle", "src") == ["src/viewer/output/swapchain.c"]


def test_the_headers_and_the_exports_are_as_recorded():
    """A release may add lines to tests/abi.txt, and let a struct that can grow do so. Any other change is a break."""
    assert call(sys.executable, ROOT / "scripts" / "abi.py").splitlines() == ABI.splitlines()
    assert {line.split()[-1] for line in call("nm", "-D", "--defined-only", LIBRARY).splitlines()} == FUNCTIONS


def test_every_function_has_an_example_or_a_test():
    users = [*sources("examples", "tests", "src/cli").values(), *map(Path.read_text, ROOT.glob("tests/**/*.py"))]
    assert FUNCTIONS - set(re.findall(r"tp_\w+", " ".join(users))) == set()


def test_ctest_has_every_example_and_native_test():
    names = {test["name"] for test in json.loads(call("ctest", "--show-only=json-v1", cwd=BUILD))["tests"]}
    programs = {path.name for pattern in ("example-*", "test-*") for path in (BUILD / "bin").glob(pattern)}
    groups = re.findall(r'\{"([\w-]+)", test_', (ROOT / "tests" / "support" / "rig.c").read_text())
    assert programs - {name.split(".")[0] for name in names} == {"test-watcher"}  # a part of test_feeds.py
    assert {f"test-core.{group}" for group in groups} <= names
    printed = call("ctest", "-j2", "-R", "^example-|objects", cwd=BUILD, VK_INSTANCE_LAYERS=None)
    assert printed.count(" Passed ") >= 9 and "100% tests passed" in printed


def test_no_driver_is_linked():
    assert not re.search(r"libvulkan|libcuda", call("readelf", "-d", LIBRARY))


def test_folders_use_only_what_is_beneath_them():
    core = {"base", "tensor", "vulkan", "share"}
    allowed = {
        "base": set(),
        "tensor": {"base"},
        "cuda": set(),
        "host": set(),
        "vulkan": {"base", "tensor"},
        "share": core,
        "launch": core,
        "ring": core,
        "glsl": set(),
        "paint": core | {"channel", "glsl"},
        "channel": core | {"ring"},
        "feed": core | {"channel", "paint"},
        "scene": {"base", "tensor"},
        "compose": core | {"channel", "paint", "scene"},
        "output": {"base", "vulkan"},
        "survey": core | {"output"},
        "viewer": core | {"channel", "feed", "scene", "compose", "output", "survey"},
        "cli": set(),
        "python": set(),
    }
    for name, text in sources("src").items():
        folder = name.split("/")[1]
        assert set(re.findall(r'#include "(\w+)/', text)) <= allowed[folder] | {folder}, name
