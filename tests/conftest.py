"""Fixtures for every test. TP_BUILD is the build folder, and TP_TEST_DEVICE=cuda makes this the GPU suite."""

import collections
import contextlib
import ctypes
import json
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest
from support import BUILD, CUDA, VALIDATION_MESSAGE, assert_validated
from xserver import Display, XServer


def enable_validation():
    folders = [*os.environ.get("VK_LAYER_PATH", "").split(":"), "/usr/share/vulkan/explicit_layer.d"]
    manifests = [path for folder in folders if folder for path in Path(folder).glob("VkLayer_khronos_validation.json")]
    if not manifests:
        pytest.exit("the Vulkan validation layer is not installed", 1)
    version = json.loads(manifests[0].read_text())["layer"]["api_version"]
    os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    if [int(part) for part in version.split(".")] >= [1, 3, 280]:
        os.environ["VK_KHRONOS_VALIDATION_VALIDATE_SYNC"] = "true"
        # A loader older than the driver looks up instance functions that it does not know as device functions.
        os.environ["VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER"] = "WARNING-vkGetDeviceProcAddr-device"
    else:
        os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
        # These layers give up on their own state if one thread reads a timeline while another's vkQueueSubmit returns.
        os.environ["VK_LAYER_MESSAGE_ID_FILTER"] = "UNASSIGNED-VkSemaphore-state-timeout"


def pytest_addoption(parser):
    parser.addoption("--list-parts", metavar="FILE", help="write the names of the GPU suite's parts to that file")
    parser.addoption("--part", help="run only the tests of that part")


def pytest_configure(config):
    if "TP_NO_VALIDATION" not in os.environ:
        enable_validation()
    # Children inherit an ignored signal, but not a handler. Background jobs ignore SIGINT, and nohup ignores SIGHUP.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    os.environ["TP_BUILD"] = str(BUILD)  # absolute, for children in other folders
    for name in ["DISPLAY", "WAYLAND_DISPLAY", *[name for name in os.environ if name.startswith("TENSORPANE_")]]:
        os.environ.pop(name, None)
    # Otherwise jobs listen in the folder in /tmp that every watcher reads, where other test runs find their feeds.
    own = tempfile.TemporaryDirectory()
    config.add_cleanup(own.cleanup)
    os.environ["XDG_RUNTIME_DIR"] = own.name


def part_of(item):
    """A part is a file, or those of a file's tests that have the same `part` marker."""
    marker = item.get_closest_marker("part")
    return item.nodeid.split("::")[0] + (f":{marker.args[0]}" if marker else "")


def pytest_collection_finish(session):
    if path := session.config.getoption("--list-parts"):
        sizes = collections.Counter(map(part_of, session.items))
        longest_first = sorted(sizes, key=lambda part: (":" not in part, -sizes[part]))
        Path(path).write_text("".join(f"{part}\n" for part in longest_first))


def pytest_collection_modifyitems(config, items):
    if part := config.getoption("--part"):
        items[:] = [item for item in items if part_of(item) == part]
    for item in items:
        if item.get_closest_marker("cuda") and not CUDA:
            item.add_marker(pytest.mark.skip(reason="needs a GPU: see scripts/test-gpu"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and CUDA:
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in the GPU suite: {report.longrepr}"


@pytest.fixture(autouse=True)
def no_validation_message(capfd):
    yield
    ctypes.CDLL(None).fflush(None)
    output = "".join(capfd.readouterr())
    assert not re.search(VALIDATION_MESSAGE, output), output


@pytest.fixture(scope="session")
def x_server():
    """GLFW connects once in a process, so every window test shares this. TP_DESKTOP names a display to use instead."""
    desktop = os.environ.get("TP_DESKTOP")
    with contextlib.nullcontext(Display(desktop)) if desktop else XServer() as server:
        yield server


@pytest.fixture(scope="module")
def context():
    from binding import Context

    with Context() as made:
        assert_validated()
        yield made


@pytest.fixture(scope="module")
def launching_context():
    from binding import Context

    with Context(launch=True) as made:
        yield made


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    """The directory in which jobs that start from now on have their sockets."""
    (folder := tmp_path / ("long" * 30)).mkdir()  # longer than a socket's path may be
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    for name in ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return folder / "tensorpane"


@pytest.fixture
def publisher(runtime):
    from binding import Publisher

    with Publisher() as made:
        yield made


@pytest.fixture
def offscreen():
    """Opens viewers with no display."""
    from window import BARE, OFFSCREEN, Offscreen

    def open_viewer(width, height, flags=BARE, route="auto", share=None, max_fps=0):
        return opened.enter_context(Offscreen("", (width, height), flags | OFFSCREEN, route, share, max_fps))

    with contextlib.ExitStack() as opened:
        yield open_viewer


@pytest.fixture
def serve(runtime):
    """Starts commands with --serve, in the test's folder."""
    from serving import Served

    def start_server(*arguments, **options):
        started.callback((server := Served(*arguments, **options)).stop)
        return server

    with contextlib.ExitStack() as started:
        yield start_server


@pytest.fixture
def window(x_server, monkeypatch, request):
    from window import BARE, Window

    def open_window(width, height, flags=BARE, route="auto"):
        title = f"window {len(opened)} of {abs(hash(request.node.name))}"
        opened.append(Window(title, (width, height), flags, route))
        return opened[-1].attach(x_server, title)

    opened = []
    monkeypatch.setenv("DISPLAY", x_server.env["DISPLAY"])
    x_server.xdotool("mousemove", 1919, 1199)
    yield open_window
    for made in opened:
        made.__exit__()
