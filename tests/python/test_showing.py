"""imshow, publish, Viewer and the examples, mostly as scripts of their own."""

import re
import signal
import urllib.request

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import saved
from PIL import Image
from reference import pattern
from running import PRELUDE, python
from support import CUDA, ROOT, eventually, finish, run

DEVICE = "cuda" if CUDA else "cpu"


@pytest.mark.host
def test_importing_starts_nothing():
    script = "import sys, os, tensorpane\n"
    script += "print(len(os.listdir('/proc/self/task')), {'numpy', 'torch', 'ctypes', 'subprocess'} & set(sys.modules))"
    assert finish(python("-S", "-c", script)).stdout == "1 set()\n"
    assert finish(python("-m", "tensorpane", "--version")).stdout == f"tensorpane {tp.__version__}\n"


@pytest.mark.host
def test_the_readmes_python_runs():
    code, _for_test_gl = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    job = python("-u", "-c", code)
    assert urllib.request.urlopen(job.stdout.readline().strip()).status == 200
    job.terminate()
    assert "there is no display" in finish(job, -signal.SIGTERM).stderr


@pytest.mark.host
def test_a_display_that_is_gone_gets_advice_for_python():
    assert "tp.serve()" in finish(python("-c", PRELUDE + "tp.imshow(x); tp.wait()", DISPLAY=":9999")).stderr


def test_a_tensor_may_be_overwritten_right_after_the_call(tmp_path):
    x = torch.tensor(pattern(301, 403), device=DEVICE)
    tp.publish(x.add_(0).clone().zero_(), "overwritten")  # loads the kernels, which would synchronise
    if CUDA:
        torch.cuda._sleep(500_000_000)
    tp.publish(x.add_(1), "overwritten")
    x.zero_()
    assert not x.any() and not tp.wanted("overwritten")
    assert (saved("overwritten", folder=tmp_path)[..., :3] == pattern(301, 403) + np.uint8(1)).all()


class Publishing(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        tp.publish(np.ones((2, 2)), "worker")
        return index


@pytest.mark.filterwarnings("ignore")
def test_forked_workers_leave_the_parents_feeds_alone(tmp_path):
    tp.publish(torch.tensor(pattern(5, 7), device=DEVICE), "parent")
    loader = torch.utils.data.DataLoader(Publishing(), num_workers=2, multiprocessing_context="fork", timeout=30)
    assert [int(batch) for batch in loader] == [0, 1, 2, 3]
    assert (saved("parent", folder=tmp_path)[..., :3] == pattern(5, 7)).all()


@pytest.mark.host
def test_the_window_lives_at_a_breakpoint_and_stays_closed(x_server, runtime):
    process = python(
        "-c", PRELUDE + "tp.imshow(x); input(); tp.wait(); tp.imshow(x); tp.wait(); print('done')", **x_server.env
    )
    window = x_server.find("^tensorpane watch$")
    eventually(lambda: bool(x_server.screenshot(window).std() > 40))
    process.send_signal(signal.SIGSTOP)
    x_server.press(window, "Tab")
    eventually(lambda: bool((x_server.screenshot(window) == pattern(720, 1280)).all()))
    process.send_signal(signal.SIGCONT)
    x_server.close(window)
    assert process.communicate("\n", 30)[0] == "done\n"


@pytest.mark.host
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_window_goes_with_the_script(x_server, ending):
    process = python("-c", PRELUDE + "tp.imshow(x); print(flush=True); tp.wait()", **x_server.env)
    x_server.find("^tensorpane watch$")
    process.send_signal(ending)
    assert ("KeyboardInterrupt" in finish(process, -ending, 30).stderr) == (ending == signal.SIGINT)
    eventually(lambda: not x_server.xdotool("search", "--name", "^tensorpane watch$"))


@pytest.mark.host
@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "no display"),
        ({"DISPLAY": ":999", "RANK": 3, "SLURM_PROCID": 0}, "rank 3"),
        ({"DISPLAY": ":999", "SLURM_PROCID": 2}, "rank 2"),
    ],
)
def test_with_no_window_it_says_once_how_to_watch(env, words):
    said = finish(python("-c", PRELUDE + "tp.imshow(x); tp.imshow(x, 'b'); tp.wait()", **env)).stderr
    assert (
        words in said and said.count("no window opens") == 1 and "tensorpane watch --pid" in said and "--serve" in said
    )


@pytest.mark.host
@pytest.mark.parametrize("kind", ["open to all", "a link"])
def test_the_windows_lock_is_never_in_a_folder_that_others_control(x_server, tmp_path, kind):
    (theirs := tmp_path / "theirs").mkdir()
    theirs.chmod(0o700 if kind == "a link" else 0o777)
    (link := tmp_path / "link").symlink_to(theirs)
    script = f"tp._window.FOLDER = {str(link if kind == 'a link' else theirs)!r}; tp.imshow(x); tp.wait()"
    process = python("-c", PRELUDE + script, **x_server.env)
    window = x_server.find("^tensorpane watch$")
    made = list(theirs.iterdir())
    x_server.close(window)
    assert not finish(process).stderr and not made


def test_exit_with_everything_alive(x_server):
    script = f"""import torch; t = torch.tensor(x, device="{DEVICE}")
view = tp.from_dlpack(t); back = torch.from_dlpack(view)
viewer = tp.Viewer(); viewer.show(view); tp.imshow(t); picture = tp.render(view); capsule = view.__dlpack__()"""
    assert "Error" not in finish(python("-c", PRELUDE + script, **x_server.env)).stderr


def test_a_viewer_in_this_process(x_server):
    script = f"""import torch
with tp.Viewer("own", navigation=False, size=(1280, 720), bare=True) as viewer:
    viewer.show(torch.tensor(x, device="{DEVICE}"), "noise")
    assert viewer.wait_frame() and (np.asarray(viewer.capture())[..., :3] == x).all() and viewer.size == (1280, 720)
    viewer.set_title("ready on " + viewer.route)
    try:
        while viewer.wait(0.01):
            for e in viewer.events():
                if e.type.endswith("down"):
                    print(e.key, e.button, int(e.x), int(e.y), e.name, e.window_x, e.repeat, flush=True)
    except KeyboardInterrupt:
        print("interrupted")"""
    process = python("-c", PRELUDE + script, **x_server.env)
    window = x_server.find("^ready on ")
    x_server.xdotool("mousemove", "--window", window, 40, 30, "click", 3)
    x_server.press(window, "k", "XF86AudioPlay")
    for pressed in ("None right", "k None", "unknown None"):
        assert process.stdout.readline() == f"{pressed} 40 30 noise 40.0 False\n"
    process.send_signal(signal.SIGINT)
    assert finish(process).stdout == "interrupted\n"


@pytest.mark.host
def test_leaving_a_viewer_raises_for_its_recording(x_server, tmp_path):
    script = f"""
for name, steps in [("good.mp4", 1), ("bad.nonsense", 1), ("bad.nonsense", 0)]:
    try:
        with tp.Viewer(size=(64, 48)) as viewer:
            viewer.record("{tmp_path}/" + name, fps=29.97)
            viewer.show(x)
            1 / steps
    except (tp.Error, ZeroDivisionError) as error:
        print(name, str(error)[:33])
    viewer.close()"""
    printed = finish(python("-c", PRELUDE + script, **x_server.env)).stdout.splitlines()
    assert printed == ["bad.nonsense the recording failed: ffmpeg said", "bad.nonsense division by zero"]
    assert (tmp_path / "good.mp4").stat().st_size > 0


def example(name, *arguments):
    return python(ROOT / "examples" / "python" / name, *arguments, CUDA_VISIBLE_DEVICES=None if CUDA else "")


def test_random_conv(tmp_path):
    process = example("random_conv.py")
    assert "no display" in process.stderr.readline()
    run("tensorpane", "watch", "--pid", process.pid, "-o", tmp_path / "out.png")
    process.terminate()
    finish(process, -signal.SIGTERM)
    with Image.open(tmp_path / "out.png") as image:
        assert image.size == (320, 180) and abs(np.asarray(image)[..., :3].mean() / 255 - 0.556) < 0.03


@pytest.mark.part("training")
def test_the_network_learns():
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", finish(example("watch_training.py", 201, 999)).stdout)]
    assert len(losses) >= 3 and losses[-1] < losses[0] / 3


@pytest.mark.cuda
@pytest.mark.part("training")
def test_autograd_kernel():
    """PyTorch aborts if Python ends while its autograd thread is still letting go of the last backward pass."""
    script = "import runpy, sys, time; runpy.run_path(sys.argv[1]); time.sleep(1)"
    assert finish(python("-c", script, ROOT / "examples/python/autograd_kernel.py")).stdout == "gradcheck: True\n"
