"""publish, imshow and wanted cost a job a frame at worst."""

import os
import signal
import time
import timeit

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import listed, saved, saved_values
from reference import assert_picture, pattern
from running import PRELUDE, python
from support import CUDA, eventually, finish, run

DEVICE = "cuda" if CUDA else "cpu"
GOOD = torch.tensor(pattern(5, 7))


def freed():
    (x := torch.ones(3, device=DEVICE)).untyped_storage().resize_(0)
    return x


BAD_FRAMES = {
    "is empty": lambda name: tp.publish(torch.ones(0, 3, 8, 8, device=DEVICE), name),
    "vmax is not finite": lambda name: tp.publish(GOOD, name, vmax=float("nan")),
    "is above vmax": lambda name: tp.publish(GOOD, name, vmin=2, vmax=1),
    "must be positive": lambda name: tp.publish(GOOD, name, std=0),
    "columns is 0": lambda name: tp.publish(GOOD, name, columns=0),
    "a side": lambda name: tp.publish(torch.ones(1, device=DEVICE).expand(1000001, 2), name),
    "up to 8 sizes": lambda name: tp.publish(np.ones([1] * 9), name),
    "not supported": lambda name: tp.publish(np.array(["text"]), name),
    "must be dense": lambda name: tp.publish(GOOD.to_sparse(), name),
    "has been freed": lambda name: tp.publish(freed(), name),
    "no array of numbers": lambda name: tp.publish([[1, 2], [3]], name),
    "on a log scale": lambda name: tp.publish(GOOD, name, scale="log", vmin=0),
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    tp.close()


@pytest.mark.parametrize("words", BAD_FRAMES)
def test_a_bad_frame_is_dropped_with_one_warning_unless_strict(words, capfd, monkeypatch):
    tp.publish(GOOD.to(DEVICE), name := f"feed {words}")
    for _ in range(3):
        BAD_FRAMES[words](name)
    (warning,) = capfd.readouterr().err.splitlines()
    assert warning.startswith(f"tensorpane: warning: {name}: a frame was dropped: ") and warning.count(words) == 2
    assert [(row.dropped, row.contents[:9]) for row in listed(name)] == [(3, "[5, 7, 3]")]
    monkeypatch.setenv("TENSORPANE_STRICT", "1")
    with pytest.raises((ValueError, TypeError), match=words):
        BAD_FRAMES[words](name)


@pytest.mark.host
def test_names_that_cannot_be_had_warn_once_between_them(capfd):
    for name in [*map(str, range(4200)), "", "x" * 200, "a\0b", "\ud800"]:
        for _ in range(2):  # so that no feed may make way for another
            tp.publish(GOOD, name)
        assert not tp.wanted(name)
    warnings = capfd.readouterr().err
    assert warnings.count("at most 4096 feeds") == 1 and len(warnings.splitlines()) <= 6


@pytest.mark.host
@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("not a tensor", lambda: tp.publish(object())),
        ("no option 'colour'", lambda: tp.imshow(GOOD, colour="red")),
        ("cmap is 'rainbow'", lambda: tp.publish(GOOD, cmap="rainbow")),
        ("vmax is 'high'; expected a number", lambda: tp.publish(GOOD, vmax="high")),
        ("mean has 2 numbers", lambda: tp.publish(GOOD, mean=[1, 2])),
        ("scale is 'linear'", lambda: tp.publish({"a": GOOD}, scale="linear")),
        ("no option 'mask'", lambda: tp.publish(GOOD, mask=GOOD > 9)),
        ("expected an integer", lambda: tp.publish(GOOD, axes="hws", index=0.5)),
        ("expected a str", lambda: tp.publish(GOOD, 3)),
        ("expected a str", lambda: tp.wanted(3)),
        ("expected a CUDA stream", lambda: tp.publish(GOOD, stream="default")),
        ("rate is 'fast'", lambda: tp.publish(GOOD, rate="fast")),
        ("rate is 0", lambda: tp.publish(GOOD, rate=0)),
    ],
)
def test_a_mistake_in_the_call_still_raises(words, call):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


@pytest.mark.host
def test_with_no_file_descriptors_left_it_goes_on_and_recovers():
    script = """import resource, time
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
def exhaust():
    held = []
    try:
        while True: held.append(os.open("/dev/null", os.O_RDONLY))
    except OSError:
        return held
for turn in range(2):
    held = exhaust()
    for number in range(100):
        tp.imshow(x[:2 + number, :9], f"{turn} {number}"); tp.wanted("other")
    for fd in held: os.close(fd)
    tp.publish(x, "last")
    print(flush=True); input()"""
    process = python("-c", PRELUDE + script)
    for feeds in (102, 202):
        assert process.stdout.readline() == "\n"
        eventually(lambda feeds=feeds: len(listed(pid=process.pid)) == feeds)
        assert sum(row.frames for row in listed(pid=process.pid)) == feeds - 101
        print(file=process.stdin, flush=True)
    assert "Too many open files" in finish(process).stderr


def test_a_signal_handler_may_publish_in_the_middle_of_a_call():
    script = f"""import signal, torch
x, calls = torch.ones(300, 300, device="{DEVICE}"), []
def handler(*ignored):
    if len(calls) < 200: calls.append(0); tp.publish(x[:9], "handler"); tp.wanted("handler"); tp.close("handler")
signal.signal(signal.SIGALRM, handler); signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
while len(calls) < 200: tp.publish(x, "loop")
signal.setitimer(signal.ITIMER_REAL, 0)"""
    assert finish(python("-c", PRELUDE + script), timeout=60).stderr == ""


@pytest.mark.host
@pytest.mark.parametrize("kind", [RuntimeError, TimeoutError, ValueError])
def test_what_a_signal_handler_raises_reaches_the_job(kind):
    def handler(*ignored):
        raise kind("preempted")

    x, before = np.zeros((512, 512), "f4"), signal.signal(signal.SIGALRM, handler)
    try:
        for _ in range(20):
            with pytest.raises(kind, match="preempted"):
                signal.setitimer(signal.ITIMER_REAL, 0.003)
                for _ in range(2000):
                    tp.publish(x, "interrupted")
    finally:
        signal.signal(signal.SIGALRM, before)


@pytest.mark.host
def test_a_mistake_that_only_a_watcher_uncovers_does_not_raise(capfd):
    with tp.Viewer(offscreen=True, size=(8, 8)) as viewer:
        viewer.watch("gated", pid=os.getpid())
        eventually(lambda: tp.wanted("gated"))
        tp.publish(GOOD, "gated", cmap="rainbow")
        tp.publish(None, "gated")
    assert listed("gated")[0].dropped == 2 and "cmap is 'rainbow'" in capfd.readouterr().err


@pytest.mark.host
def test_watchers_leave_the_job_its_last_file_descriptors():
    script = "import resource; tp.publish(x); resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))"
    process = python("-c", PRELUDE + script + "; print(flush=True); input()")
    process.stdout.readline()
    assert "short of file descriptors" in run("tensorpane", "watch", "--list", "--pid", process.pid).stderr
    process.communicate("\n")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"] if CUDA else ["aot_eager"])
def test_torch_compile_runs_it_in_order_with_no_graph_break(backend):
    @torch.compile(fullgraph=True, backend=backend)
    def step(x, top):
        y = x * 2
        tp.publish(y, "before", cmap="magma", vmin=y.min(), vmax=top)
        tp.publish(y, "twice")
        y.neg_()
        if tp.wanted("twice"):
            tp.publish(y, "twice")
        tp.publish(y, "bad", vmax=float("nan"))
        return y.sum()

    values = np.random.default_rng(0).normal(size=(9, 13)).astype("f4")
    for top in range(12):  # more values than torch.compile would compile again for
        step(x := torch.tensor(values, device=DEVICE, requires_grad=True), top + 0.5).backward()
    assert (x.grad == -2).all() and listed("bad")[0].dropped == 12
    assert_picture(saved("before"), 2 * values, cmap="magma", vmax=11.5)
    assert_picture(saved("twice"), -2 * values)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"] if CUDA else ["aot_eager"])
def test_a_compiled_vmap_publishes_its_batch(backend):
    """Three planes are tiles here, not a colour. The inner batch comes second."""

    def look(plane):
        tp.publish(2 * plane, "batch", overlay=plane > 0)
        return plane.sum()

    values = np.random.default_rng(0).normal(size=(9, 3, 13, 2)).astype("f4")
    x, planes = torch.tensor(values, device=DEVICE), values.transpose(3, 1, 0, 2)
    torch.compile(torch.vmap(look, in_dims=1), fullgraph=True, backend=backend)(x[..., 0])
    assert (saved("batch") == np.asarray(tp.render(2 * planes[0], layout="nhw", overlay=planes[0] > 0))).all()
    torch.compile(torch.vmap(torch.vmap(look, in_dims=1), in_dims=3), fullgraph=True, backend=backend)(x)
    assert saved_values("batch").tolist() == (2 * planes).tolist()


@pytest.mark.cuda
def test_a_watcher_that_comes_during_a_graph_capture_leaves_it_valid():
    x, graph = GOOD.cuda(), torch.cuda.CUDAGraph()
    tp.publish(x, "before capture")
    with torch.cuda.graph(graph):
        x.add_(1)
        assert (saved("before capture")[..., :3] == GOOD.numpy()).all()
    graph.replay()
    assert (x.cpu() == GOOD + 1).all()


@pytest.mark.host
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_share_their_parents_window(x_server, tmp_path, method):
    (tmp_path / "job.py").write_text(
        PRELUDE
        + f"""import multiprocessing, time
def work(level):
    tp.imshow(np.full((50, 70, 3), level, "u1"), f"worker {{level}}"); time.sleep(1)
def epoch():
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        pool.map(work, [110, 120], 1); print(flush=True); input()
if __name__ == "__main__":
    epoch(); tp.imshow(np.full((50, 70, 3), 130, "u1")); tp.wait(); epoch(); tp.wait()"""
    )
    process = python("job.py", **x_server.env)
    window = x_server.find("^tensorpane watch$")

    def shows(*levels):
        eventually(lambda: all((x_server.screenshot(window) == level).all(-1).sum() > 1000 for level in levels))
        assert len(x_server.xdotool("search", "--name", "^tensorpane watch$").split()) == 1

    shows(110, 120)
    print(file=process.stdin, flush=True)
    shows(110, 120, 130)
    x_server.close(window)
    assert process.stdout.readline() == process.stdout.readline() == "\n"
    assert not x_server.xdotool("search", "--name", "^tensorpane watch$")
    process.communicate("\n", 30)
    assert process.returncode == 0


@pytest.mark.host
def test_a_child_that_is_forked_during_a_warning_can_warn_too(runtime):
    script = """import signal, threading, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
read, write = os.pipe2(os.O_NONBLOCK)
os.write(write, bytes(1 << 20)); os.set_blocking(write, True); os.dup2(write, 2)  # stderr is full
(thread := threading.Thread(target=tp.publish, args=(x[:0], "parent"))).start()
time.sleep(0.3)
if not os.fork():
    signal.alarm(20); os.dup2(1, 2); tp.publish(x[:0], "child"); os._exit(0)
os.wait(); os._exit(0)"""
    assert "child: " in finish(python("-c", PRELUDE + script)).stdout


@pytest.mark.host
def test_a_timeout_stands_still_while_the_process_is_stopped():
    script = """import time
(viewer := tp.Viewer(size=(64, 48), offscreen=True)).capture(); print(flush=True)
began = time.monotonic(); viewer.wait(1); print(time.monotonic() - began)"""
    (process := python("-c", PRELUDE + script)).stdout.readline()
    for pause, number in [(0.2, signal.SIGSTOP), (1.1, signal.SIGCONT)]:
        time.sleep(pause)
        process.send_signal(number)
    assert float(finish(process).stdout) > 1.8


class Showing(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        tp.imshow(np.ones((2, 2)), "worker")
        return index


@pytest.mark.host
@pytest.mark.filterwarnings("ignore")
def test_a_data_loaders_workers_count_as_their_parent(capfd):
    loader = torch.utils.data.DataLoader(Showing(), num_workers=2, multiprocessing_context="fork", timeout=30)
    assert [int(batch) for _ in range(2) for batch in loader] == [0, 1, 2, 3] * 2
    assert capfd.readouterr().err.count("there is no display") == 1


@pytest.mark.host
def test_rate_skips_calls_for_each_name():
    began = time.monotonic()
    for _ in range(60):
        for name, rate in [("slow", 1e-3), ("fast", 10), ("every", None)]:
            tp.publish(GOOD[:0], name, rate=rate)  # so that each call which is not skipped is counted
        time.sleep(0.01)
    counts = {row.name: row.dropped for row in listed()}
    assert counts["slow"] == 1 and counts["every"] == 60 and 3 <= counts["fast"] <= 10 * (time.monotonic() - began) + 1
    print(
        f"a skipped call takes {min(timeit.repeat(lambda: tp.publish(GOOD, 'slow', rate=1e-3), number=1000)) * 1e3} us"
    )
    with tp.Viewer(offscreen=True, size=(7, 5), bare=True) as viewer:
        for seed in range(2):
            viewer.show(pattern(5, 7, seed=seed), rate=1e-3)
        assert (np.asarray(viewer.capture())[..., :3] == pattern(5, 7)).all()


@pytest.mark.host
def test_disabled_it_starts_nothing(x_server):
    script = """count = lambda: [len(os.listdir(f"/proc/self/{what}")) for what in ("task", "fd")]
before = count(); tp.imshow(x); tp.publish(None, nonsense=1); tp.close(); tp.wait()
print(tp.wanted(), count() == before)
import torch; step = torch.compile(lambda t, name: (tp.publish(t, name), t + 1)[1], fullgraph=True, backend="eager")
for name in "abcdefghijkl": step(torch.ones(2), name)"""
    done = finish(python("-c", PRELUDE + script, TENSORPANE_DISABLE=1, **x_server.env))
    assert (done.stdout, done.stderr) == ("False True\n", "")
