"""Rules about the source and the built library."""

import graphlib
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
GROUPS = re.findall(r'\{"([\w-]+)", test_', (ROOT / "tests" / "support" / "rig.c").read_text())
LAUNCH_H = "include/tensorpane/launch.h"

# The order of inclusion: a file includes only what is at its own place, or at an earlier one. A place is a folder with
# the folders inside it that are not listed, or a public header.
ORDER = """
    base.h tensor.h context.h frame.h handle.h gl.h interop.h pool.h launch.h graph.h
    src/interop/base src/interop/tensor kernels src/interop/cuda src/interop/host src/interop/vulkan src/interop/share
    src/interop/launch src/interop/graph src/interop/ring src/interop/gl
    picture.h ring.h snapshot.h canvas.h
    src/picture/tiling src/picture/storage src/picture/channel src/picture/snapshot
    shaders src/picture/glsl src/picture/paint
    viewer.h feed.h controls.h saving.h
    src/feed/controls src/feed/wire src/feed/job src/feed/remote src/feed/watch src/feed/pipe
    survey.h tensorpane.h vulkan.h
    src/viewer/scene src/viewer/output src/viewer/compose src/viewer/survey src/viewer
""".split()  # noqa: SIM905
FIRST_LAYER = ORDER[: ORDER.index("picture.h")]
ON_PUBLIC_HEADERS = ["src/cli", "src/python"]


def sources(*folders):
    suffixes = (".c", ".h", ".cpp", ".cu", ".cuh", ".comp", ".glsl")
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


def test_a_forked_child_finds_every_global_mutex_unlocked():
    """TP_GLOBAL_MUTEX sees to that. The publisher holds its own across the fork, and the extension resets its own."""
    users = files_that_call(r"(?m)^\s*static pthread_(mutex|rwlock|spinlock)_t \w+(;| =)", "src")
    assert users == ["src/feed/job/publisher.c", "src/interop/base/base.h", "src/python/allocator.c"]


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
    assert programs - {name.split(".")[0] for name in names} == {"test-watcher"}  # a part of test_feeds.py
    built = [group for group in GROUPS if "test-kernels" in programs or not group.startswith("cuda")]
    assert {f"test-core.{group}" for group in built} - names == {"test-core.cubins"}  # pytest compiles its input
    printed = call("ctest", "-j2", "-R", "^example-|objects", cwd=BUILD, VK_INSTANCE_LAYERS=None)
    assert printed.count(" Passed ") >= 9 and "100% tests passed" in printed


def test_no_driver_is_linked():
    assert not re.search(r"libvulkan|libcuda", call("readelf", "-d", LIBRARY))


def test_each_group_of_native_tests_is_run_from_one_layer():
    runners = [path.read_text() for path in ROOT.glob("tests/*/test_*_native.py")]
    assert [group for group in GROUPS if sum(f'"{group}"' in text for text in runners) != 1] == []


def includes_in(*folders):
    """Pairs of a file and a file of the project that it includes, as the interop library's users compile them."""
    for name, text in sources(*folders).items():
        text = re.sub(r"#ifndef TP_INTEROP_ONLY\n.*?#endif", "", text, flags=re.S) if name == LAUNCH_H else text
        for included in re.findall(r'^\s*#\s*include ["<](.*?)[">]', text, re.M):
            paths = [ROOT / folder / included for folder in (Path(name).parent, "include", "src", "kernels", "shaders")]
            if found := next(filter(Path.is_file, paths), None):
                yield name, str(found.resolve().relative_to(ROOT))


def place_of(name):
    places = [Path(name).name] if name.startswith("include/") else list(map(str, Path(name).parents))
    found = [place for place in places if place in ORDER + ON_PUBLIC_HEADERS]
    assert found, f"{name} needs a place in ORDER"
    return found[0]


def out_of_order(*folders):
    def is_allowed(user, used):
        if user in ON_PUBLIC_HEADERS or used in ON_PUBLIC_HEADERS:
            return used == user or used.endswith(".h")
        return ORDER.index(used) <= ORDER.index(user)

    return [pair for pair in includes_in(*folders) if not is_allowed(*map(place_of, pair))]


def test_sources_include_only_what_is_beneath_them():
    assert out_of_order("src", "kernels", "shaders") == []


def test_public_headers_include_only_what_is_beneath_them():
    """The exception: canvas.h takes tp_paint_target from vulkan.h, and gives its users the rest of the library."""
    assert out_of_order("include") == [("include/tensorpane/canvas.h", "include/tensorpane/vulkan.h")]


def test_the_first_layer_has_never_heard_of_a_picture():
    vulkans_tiling = r"\w*IMAGE_TILING\w*|\w+TilingFeatures|(\.|->|image's |optimal )tiling\b"
    for name, text in sources("src/interop", "kernels", "include").items():
        if not name.startswith("include/") or Path(name).name in FIRST_LAYER:
            assert re.findall(r"(?i).*(?:picture|tiling|painter).*", re.sub(vulkans_tiling, "", text)) == [], name


def calls_in(folder):
    """Pairs of a file and a file whose symbols its object uses."""
    defined, used = {}, []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if found := re.search(rf"/({folder}/.*)", entry["file"]):
            built = Path(entry["directory"], re.search(r" -o (\S+)", entry["command"])[1])
            for symbol, kind, *_ in map(str.split, call("nm", "--extern-only", "--portability", built).splitlines()):
                if kind == "U":
                    used.append((found[1], symbol))
                else:
                    defined[symbol] = found[1]
    return [(name, defined[symbol]) for name, symbol in used if symbol in defined]


@pytest.mark.parametrize("folder", ["src/interop/cuda", "src/picture/channel", "src/feed", "src/cli"])
def test_no_files_call_or_include_each_other_in_a_circle(folder):
    """A source file and its header count as one."""
    calls = calls_in(folder)
    if folder == "src/interop/cuda" and "cuda/absent.c" in (BUILD / "compile_commands.json").read_text():
        pytest.skip("this build has no CUDA back end")
    assert calls
    includes = [(name, included) for name, included in includes_in(folder) if included.startswith(folder)]
    for pairs in (calls, includes):
        order = graphlib.TopologicalSorter()
        for user, used in pairs:
            if Path(user).with_suffix("") != Path(used).with_suffix(""):
                order.add(Path(user).with_suffix(""), Path(used).with_suffix(""))
        order.prepare()  # raises CycleError, with the circle
