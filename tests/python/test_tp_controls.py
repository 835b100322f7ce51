"""Controls, cameras and events from Python. tests/viewer has what they do in a viewer."""

import signal

import numpy as np
import pytest
import tensorpane as tp
import torch
from running import PRELUDE, python
from serving import Site, View
from steering import SIZE, TRACK, row, row_text
from support import CUDA, ROOT, eventually, finish, run


@pytest.fixture
def viewer():
    with tp.Viewer(offscreen=True, size=SIZE) as made:
        yield made


def drag(viewer, start, end):
    for kind, at in [("button_down", start), ("move", end), ("button_up", end)]:
        viewer.send_event(kind, at=at)


@pytest.mark.host
def test_values_have_the_types_of_their_declarations(viewer):
    values = [
        viewer.slider("int", 1, 9),
        viewer.slider("float", 0, 1, 0.5),
        viewer.slider("arrays", np.int64(2), torch.tensor(7), 7),
        viewer.slider("floats", np.float32(0.5), torch.tensor(2.0), log=True),
        viewer.checkbox("box"),
        viewer.choice("objects", (each for each in [torch.float16, None]), None),
        viewer.choice("keys", {3: "a", 5: "b"}),
        viewer.button("go"),
    ]
    assert [(type(value), value) for value in values] == [
        (type(each), each) for each in (1, 0.5, 7, 0.5, False, None, 3, False)
    ]
    drag(viewer, (600, row(0)), (TRACK[1], 0))
    assert viewer.wait_input() and viewer.slider("int", 1, 9) == 9 and not viewer.wait_input(0.01)
    assert repr([viewer.slider("int", 1, float("nan")), viewer.slider("float", 1, 0)]) == "[9, 0.5]"
    arrays = [np.zeros(2), np.ones(2)]
    assert (
        viewer.choice("arrays", arrays, np.ones(2)) is arrays[1] and viewer.choice("bits", [0, False], False) is False
    )
    assert [viewer.choice("keys", [7, 5], 3), viewer.choice("keys", []), viewer.choice("keys", [], 4)] == [7, None, 4]


@pytest.mark.host
def test_mistakes_are_named(viewer):
    for error, words, mistake in [
        (ValueError, 'the slider "x": its bounds are 2 and 1', lambda: viewer.slider("x", 2, 1)),
        (ValueError, "default is 3e-05, .* from 0.0001 to 0.01", lambda: viewer.slider("x", 1e-4, 1e-2, 3e-5)),
        (TypeError, r"as in plot\(x, name, step\)", lambda: tp.plot(0.5, 7)),
        (TypeError, r"as in imshow\(x, name\)", lambda: tp.publish("a", np.ones(3))),
        (TypeError, "low of 'x' is '0'; expected a number", lambda: viewer.slider("x", "0", 1)),
        (TypeError, "name is of type int", lambda: viewer.checkbox(5)),
        (TypeError, "name is of type int", lambda: viewer.slider(5, 0, 1)),
        (TypeError, r"expected \(width, height\)", lambda: viewer.camera(size=256)),
        (TypeError, "expected seconds", lambda: viewer.wait_input("1")),
        (ValueError, "field of view", lambda: viewer.camera(fov=0)),
        (ValueError, "expected a direction", lambda: viewer.camera(up=np.zeros(3))),
        (TypeError, "expected a list", lambda: viewer.choice("x", "abc")),
        (ValueError, "no choices", lambda: viewer.choice("x", [])),
        (ValueError, "not among its choices", lambda: viewer.choice("x", ["a"], "b")),
        (ValueError, "up is 'w'", lambda: viewer.camera(up="w")),
        (TypeError, "position is .*three numbers", lambda: viewer.camera(position=torch.eye(4))),
        (ValueError, "field of view", lambda: viewer.camera(fov=200)),
        (ValueError, "must differ", lambda: viewer.camera().look_at((1, 1, 1), (1, 1, 1))),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    camera = viewer.camera()
    viewer.close()
    with pytest.raises(tp.Error, match="closed"):
        viewer.slider("x", 0, 1)
    with pytest.raises(ValueError, match="controls is NULL"):
        camera.look_at((1, 1, 1), (0, 0, 0))


@pytest.mark.host
def test_a_cameras_arrays_and_a_panes_events(viewer):
    def look():
        return viewer.camera(position=torch.tensor([0, 0, 4.0]), target=np.zeros(3), up="y", fov=90, size=(30, 20))

    camera = look()
    seen = torch.as_tensor(camera.K) @ (torch.as_tensor(camera.w2c) @ torch.tensor([2, 1, 0, 1.0]))[:3]
    assert torch.allclose(seen / seen[2], torch.tensor([20, 7.5, 1])) and np.allclose(
        camera.c2w @ camera.w2c, np.eye(4)
    )
    assert camera.changed and "30x20, at (0, 0, 4)" in repr(camera) and viewer.events("") == []
    viewer.show(np.zeros((24, 50)))
    viewer.capture()
    drag(viewer, (120, 108), (120, 108))
    assert [(each.type, int(each.x), int(each.y)) for each in viewer.events("")][0] == ("button_down", 7, 3)
    camera.look_at([1, 2, 3], (1, 2, 0))
    assert (look().width, look().height) == (800, 384) and look().target.tolist() == [1, 2, 0]


JOB = """
print(tp.slider("size", 0.0, 1.0, 0.25), tp.checkbox("box"), tp.choice("mode", [1, 2]), tp.events(), flush=True)
while tp.wait_input() and not tp.button("end"):
    print(tp.slider("size", 0.0, 1.0, 0.25), tp.button("end"), flush=True)
"""


@pytest.mark.host
def test_a_job_is_set_from_outside_and_opens_no_window(runtime):
    job = python("-c", PRELUDE + JOB, DISPLAY=":4242")
    assert job.stdout.readline() == "0.25 False 1 []\n"
    run("tensorpane", "set", "size", "0.5", "--pid", job.pid)
    assert job.stdout.readline() == "0.5 False\n"
    run("tensorpane", "set", "end")
    assert finish(job).stderr == ""
    assert finish(python("-c", PRELUDE + JOB, TENSORPANE_DISABLE=1)).stdout == "0.25 False 1 []\n"
    assert not list(runtime.glob("*.feed"))
    job = python("-c", PRELUDE + JOB)
    job.stdout.readline(), job.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in finish(job, -signal.SIGINT).stderr


@pytest.mark.host
def test_a_job_that_was_stopped_agrees_with_its_watcher_again(runtime, viewer):
    job = python("-c", PRELUDE + JOB)
    try:
        viewer.watch(pid=job.pid)
        eventually(lambda: row_text(np.asarray(viewer.capture())[..., :3], 0).startswith("size"))
        job.send_signal(signal.SIGSTOP)
        viewer.send_event("button_down", at=(540, row(0)))
        for step in range(10000):
            viewer.send_event("move", at=(540 + step / 70, 0))
        (
            viewer.send_event("key_down", "p"),
            viewer.send_event("button_up", at=(0, 0)),
            viewer.send_event("key_down", "p"),
        )
        assert "nothing was set" in run("tensorpane", "set", "size", "1", status=1).stderr
        job.send_signal(signal.SIGCONT)

        def is_set():
            run("tensorpane", "set", "size", "0.125")
            return row_text(np.asarray(viewer.capture())[..., :3], 0, np.s_[716:792]) == "0.125"

        eventually(is_set)
    finally:
        job.kill(), job.communicate()


@pytest.mark.host
def test_forks_threads_compiled_code_and_closing(runtime):
    script = """
import subprocess, threading, torch
def set_size(value):
    return subprocess.run([os.environ["TP_BUILD"] + "/bin/tensorpane", "set", "size", value], capture_output=True)
scale = torch.compile(lambda x: x * tp.slider("size", 0.0, 1.0, 0.25), backend="eager")
assert scale(torch.ones(())) == 0.25 and not set_size("0.5").returncode and scale(torch.ones(())) == 0.5
if not (child := os.fork()):
    os._exit(tp.slider("size", 0.0, 1.0, 0.75) != 0.75)
assert os.waitpid(child, 0)[1] == 0
tp.close("size")
assert b"no control" in set_size("1").stderr and tp.slider("size", 0.0, 1.0, 0.25) == 0.25
def poll():
    while True:
        tp.camera(), tp.wait_input(0.001)
threading.Thread(target=poll, daemon=True).start()
tp.wait_input(0.1)"""
    finish(python("-c", PRELUDE + script))


@pytest.mark.cuda
def test_a_wait_for_input_does_not_run_ahead_of_the_gpu(viewer):
    viewer.show(x := torch.rand(24, 50, device="cuda"))
    viewer.checkbox("box"), viewer.capture()
    torch.cuda._sleep(600_000_000)
    (slept := torch.cuda.Event()).record()
    viewer.show(x)
    drag(viewer, (600, row(0)), (600, row(0)))
    assert viewer.wait_input(20) and slept.query()


def ring_pixels(pixels):
    """Where the example's ring is, in its left pane."""
    red, _, blue = np.moveaxis(pixels[60:640, :490].astype(int), -1, 0)
    return red > blue + 60


@pytest.mark.part("orbit")
def test_the_orbit_example_in_imshows_window(x_server, runtime):
    job = python(ROOT / "examples/python/orbit_training.py", CUDA_VISIBLE_DEVICES=None if CUDA else "", **x_server.env)
    try:
        window = eventually(lambda: x_server.xdotool("search", "--onlyvisible", "--name", "watch"), seconds=60)
        eventually(lambda: ring_pixels(x_server.screenshot(window)).sum() > 3000, seconds=120)
        x_server.xdotool("mousemove", "--window", window, 1100, row(3), "click", 1)
        eventually(lambda: "on = false" in run("tensorpane", "watch", "--list").stdout)
        before = ring_pixels(x_server.screenshot(window))
        move = "mousemove", "--window", window
        x_server.xdotool(*move, 200, 300, "mousedown", 1, *move, 400, 400, "mouseup", 1)
        eventually(lambda: (ring_pixels(x_server.screenshot(window)) & ~before).sum() > 3000)
        x_server.close(window)
        finish(job)
    finally:
        job.kill(), job.communicate()


@pytest.mark.host
def test_serve_steers(runtime):
    job = python("-c", PRELUDE + "print(tp.serve().url, flush=True)\n" + JOB)
    tab = View(Site(job.stdout.readline().strip()), *SIZE)
    job.stdout.readline()
    tab.until(lambda pixels: row_text(pixels, 0).startswith("size"))
    tab.send(*(f"{word} {TRACK[1]} {row(0)} 1" for word in ("down", "up")))
    assert job.stdout.readline() == "1.0 False\n"
    run("tensorpane", "set", "end", "--pid", job.pid)
    finish(job)
