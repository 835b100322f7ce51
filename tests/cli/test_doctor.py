"""tensorpane doctor and demo, on machines that lack one thing or another."""

import json
import os
import re
import sys

import numpy as np
import pytest
from PIL import Image
from support import CUDA, ROOT, call, eventually, finish, only_drivers, run, start
from xserver import XServer

pytestmark = pytest.mark.part("all")
ODD_TEXT = 'é 画 🙂 "\\\x01\x7f'


def doctor(*arguments, status=0, **env):
    report = json.loads(run("tensorpane", "doctor", "--json", *arguments, status=status, env=env).stdout)
    text = run("tensorpane", "doctor", *arguments, status=status, env=env).stdout
    assert all(finding["cause"] in text and finding["remedy"] in text for finding in report["findings"])
    assert all((device["cannot_launch"] or "queues: yes") in text for device in report["vulkan_devices"])
    assert report["frame_came_back"] == ("came back right" in text)
    return report, {finding["code"] for finding in report["findings"]}


@pytest.mark.host
def test_no_cuda(x_server):
    report, codes = doctor(CUDA_VISIBLE_DEVICES="", **x_server.env)
    assert codes == {"no-cuda"} and report["route"] == "host" and not report["cuda_devices"]
    assert any(device["cannot_present"] is None for device in report["vulkan_devices"])
    (software,) = [device for device in report["vulkan_devices"] if "llvmpipe" in device["name"]]
    assert "lacks VK_NVX_binary_import" in software["cannot_launch"]


@pytest.mark.host
def test_no_display():
    report, codes = doctor()
    assert codes - {"no-cuda"} == {"no-display"} and report["route"] is None and report["vulkan_devices"]


@pytest.mark.host
@pytest.mark.parametrize(
    ("name", "shown"),
    [(ODD_TEXT.encode(), ODD_TEXT), (b"a\xffb\xc3", "a?b?"), (b"\xc0\x80", "??"), (b"\xf7\xbf\xbf\xbf", "????")],
)
def test_json_keeps_utf8_and_replaces_other_bytes(name, shown):
    env = {"DISPLAY": os.fsdecode(b"<" + name + b">"), "LC_ALL": "C"}
    report = json.loads(run("tensorpane", "doctor", "--json", env=env, text=False).stdout.decode())
    (cause,) = [finding["cause"] for finding in report["findings"] if finding["code"] == "no-display"]
    assert f"<{shown}>" in cause


@pytest.mark.host
def test_no_driver(x_server):
    report, codes = doctor(status=1, VK_DRIVER_FILES="/none.json", VK_ICD_FILENAMES="/none.json", **x_server.env)
    assert codes - {"no-cuda"} == {"no-driver"}
    assert re.search("`apt-get .*` as root; or without root `conda ", report["findings"][0]["remedy"])


@pytest.mark.host
def test_no_loader(x_server, tmp_path):
    for name in ("libvulkan.so", "libvulkan.so.1"):
        (tmp_path / name).write_text("not a library")
    _, codes = doctor(status=1, LD_LIBRARY_PATH=tmp_path, **x_server.env)
    assert codes - {"no-cuda"} == {"no-loader"}


def test_a_frame_is_taken_across(x_server):
    report = run("tensorpane", "doctor", "--present", env=x_server.env | {"TENSORPANE_FPS": 0.2}).stdout
    source = "CUDA device 0" if CUDA else "the CPU"
    assert f"One frame from {source}: came back right" in report and f"with a tensor on {source}" in report
    assert "driver llvmpipe Mesa" in report and report.count("60 of 60 frames presented") == 3
    assert report.count("pixels right") == 3 and re.search("window again +642x362", report)
    assert CUDA or re.search("full screen +1920x1200", report)
    assert "FAILED: there is no display" in run("tensorpane", "doctor", "--present", status=1).stdout
    assert "cannot have --json" in run("tensorpane", "doctor", "--present", "--json", status=2).stderr


@pytest.mark.cuda
def test_doctor_fails_where_kernels_cannot_be_loaded():
    report, codes = doctor(status=1, CUDA_FORCE_PTX_JIT=1, CUDA_DISABLE_PTX_JIT=1)
    assert "frame-failed" in codes and re.search("JIT|kernel image", report["findings"][-1]["cause"])


@pytest.mark.host
def test_a_forced_route_that_cannot_work(x_server):
    hidden = {"CUDA_VISIBLE_DEVICES": "", **x_server.env}
    assert "bad-route" in doctor("--route", "direct", status=1, **hidden)[1]
    assert doctor(TENSORPANE_ROUTE="relay", **hidden)[0]["route"] == "relay"
    assert "direct was forced" in run("tensorpane", "demo", "--route", "direct", status=1, env=hidden).stderr


@pytest.mark.host
@pytest.mark.parametrize("variable", ["TENSORPANE_ROUTE", "TENSORPANE_PAINT", "TENSORPANE_FPS"])
def test_a_variable_that_would_stop_a_viewer_is_named(variable):
    assert f'{variable} is "fast"' in run("tensorpane", "doctor", status=1, env={variable: "fast"}).stderr


@pytest.mark.cuda
def test_no_uuid_match(x_server):
    report, codes = doctor(**only_drivers(["lvp", "lavapipe"]), **x_server.env)
    assert codes == {"no-uuid-match"} and report["route"] == "relay"


@pytest.mark.cuda
def test_devices_are_matched_by_uuid_however_they_are_listed(x_server, tmp_path):
    lavapipe, nvidia = (only_drivers(names)["VK_DRIVER_FILES"] for names in (["lvp", "lavapipe"], ["nvidia"]))
    uuid = json.loads(run("tensorpane", "doctor", "--json").stdout)["cuda_devices"][-1]["uuid"]
    unsorted = {"VK_LOADER_DISABLE_SELECT": 1, "NODEVICE_SELECT": 1, "CUDA_VISIBLE_DEVICES": f"GPU-{uuid}"}
    firsts = {}
    for files in (f"{lavapipe}:{nvidia}", f"{nvidia}:{lavapipe}"):
        env = {"VK_DRIVER_FILES": files, "VK_ICD_FILENAMES": files, **unsorted, **x_server.env}
        report = json.loads(run("tensorpane", "doctor", "--json", env=env).stdout)
        (device,) = report["cuda_devices"]
        assert device["uuid"] == uuid == report["vulkan_devices"][device["match"]]["uuid"]
        firsts[report["vulkan_devices"][0]["name"].split()[0]] = env
    demo = run("tensorpane", "demo", "--frames", 5, "-o", tmp_path / "out.png", env=firsts["llvmpipe"])
    with Image.open(tmp_path / "out.png") as image:
        assert image.size == (640, 360), demo.stderr  # the size that it has on CUDA


@pytest.mark.cuda
def test_a_gpu_that_cannot_present_takes_the_relay():
    with XServer(glx=False) as server:
        report, codes = doctor(**server.env)
        twin = report["vulkan_devices"][report["cuda_devices"][0]["match"]]
        assert twin["uuid"] == report["cuda_devices"][0]["uuid"] and "GLX" in twin["cannot_present"]
        assert codes == {"cannot-present"} and report["route"] == "relay"
        report, codes = doctor(**only_drivers(["nvidia"]), **server.env)
        assert codes == {"cannot-present"} and report["route"] is None


def test_the_demo_writes_a_file_when_there_is_no_display(tmp_path):
    path = run("tensorpane", "demo", "--frames", 20, cwd=tmp_path).stdout.strip()
    run("tensorpane", "demo", "--frames", 21, "-o", tmp_path / "next.png")
    assert path == str(tmp_path / "tensorpane-demo.png")
    first, second = (np.asarray(Image.open(name))[..., :3] / 255 for name in (path, tmp_path / "next.png"))
    assert first.shape == ((360, 640, 3) if CUDA else (180, 320, 3))
    # The mean of |tanh| over a standard normal is 0.556. A step changes the state, but only a little.
    assert np.allclose(first.mean((0, 1)), 0.556, atol=0.02)
    assert 0.5 < np.corrcoef(first.ravel(), second.ravel())[0, 1] < 0.9999


@pytest.mark.parametrize("glx", [True, False])
def test_the_demo_shows_its_route_and_rate(glx):
    with XServer(glx) as server:
        route = doctor(**server.env)[0]["route"]
        assert (route != "host") == CUDA
        demo = start("tensorpane", "demo", env=server.env)
        window = server.find(f"route {route}, [1-9][0-9]* fps")
        before = server.screenshot(window)
        assert before.std() > 40
        eventually(lambda: bool((server.screenshot(window) != before).mean() > 0.3))
        server.close(window)
        finish(demo)


@pytest.mark.cuda
def test_the_gpu_is_still_found_after_many_instances():
    """NVIDIA's driver cannot be loaded more than about 30 times."""
    script = "from binding import *\nfor _ in range(36): Context().__exit__()\nprint('found')"
    assert call(sys.executable, "-c", script, cwd=ROOT / "tests" / "support", VK_INSTANCE_LAYERS=None) == "found\n"
