"""CUDA tensors on a machine without NVIDIA's Vulkan driver."""

import json

import numpy as np
import pytest
from feeds import count_fds, listed, shared_bytes
from PIL import Image
from reference import assert_picture
from running import python
from support import eventually, finish, only_drivers, run

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("runtime"), pytest.mark.part("all")]

SOFTWARE = only_drivers(["lvp", "lavapipe"])
NONE = {"VK_DRIVER_FILES": "/none.json", "VK_ICD_FILENAMES": "/none.json"}
WARNING = "CUDA frames go through host memory"

# Each .npy file is published for a while, on alternating streams, behind a kernel that is still busy with it.
JOB = """import select, sys, numpy as np, torch, tensorpane as tp
streams = [torch.cuda.Stream(), torch.cuda.default_stream()]
for path in sys.stdin:
    x = torch.from_numpy(np.load(path.strip())).cuda()
    torch.cuda.synchronize()
    for turn in range(1 << 30):
        with torch.cuda.stream(streams[turn % 2]):
            y = torch.zeros_like(x)
            torch.cuda._sleep(2_000_000)
            tp.publish(y.copy_(x), "x")
        torch.cuda.synchronize()
        if not turn:
            print(flush=True)
        if select.select([sys.stdin], [], [], 0.01)[0]:
            break"""


def samples():
    rng = np.random.default_rng(0)
    yield rng.normal(size=(3, 101, 203)).astype("f4")
    yield rng.integers(0, 256, (333, 517, 3), "u1")
    yield 1e9 + rng.integers(0, 200, (37, 59)).astype("f8")
    yield rng.normal(size=(5, 33, 47)).astype("f2")


def test_a_job_with_no_vulkan_is_watched_and_gets_its_memory_back():
    job = python("-c", JOB, **NONE)
    try:
        for array in samples():
            np.save("x.npy", array)
            print("x.npy", file=job.stdin, flush=True)
            assert job.stdout.readline() == "\n", job.stderr.read()
            run("tensorpane", "watch", "--pid", job.pid, "-o", "x.png", env=SOFTWARE)
            with Image.open("x.png") as image:
                assert_picture(np.asarray(image), array)
        eventually(lambda: shared_bytes(job.pid) == 0 and listed(pid=job.pid)[0].frames == 1)
        assert listed(pid=job.pid)[0].contents.endswith("on CUDA") and count_fds(job.pid) < 100
        assert finish(job).stderr.count(WARNING) == 1
    finally:
        job.kill()


def test_render_and_a_viewer_take_them_through_the_host():
    script = """import json, sys, numpy as np, torch, tensorpane as tp
x = torch.from_numpy(np.load("x.npy")).cuda()
np.save("rendered.npy", np.asarray(tp.render(x)))
with tp.Viewer(offscreen=True, size=(203, 101), bare=True) as viewer:
    viewer.show(torch.zeros(7, 9, device="cuda"))
    viewer.show(x)
    np.save("captured.npy", np.asarray(viewer.capture()))
    print(json.dumps(viewer.route))"""
    np.save("x.npy", array := next(samples()))
    done = finish(python("-c", script, **SOFTWARE))
    assert json.loads(done.stdout) == "relay" and done.stderr.count(WARNING) == 1
    assert_picture(np.load("rendered.npy"), array)
    assert_picture(np.load("captured.npy"), array)
