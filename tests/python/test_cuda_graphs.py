"""Every replay of a CUDA graph plots and publishes."""

import os

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import listed, saved_values
from reference import pattern
from running import PRELUDE, python
from support import CUDA, eventually, finish, only_drivers
from tensorpane import _cuda

DEVICE = "cuda" if CUDA else "cpu"
REPLAYS = 51
START = np.arange(9 * 13, dtype="f4").reshape(9, 13)


@pytest.fixture(autouse=True)
def own_feeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    tp.close()


def assert_curve(name, first_step=0, stride=1, count=REPLAYS, pid=None):
    assert saved_values(name, pid).tolist() == [[first_step + stride * i, i + 1] for i in range(count)], name


TORCH_JOB = f"""import torch
x, graph = torch.arange(9 * 13.0, device="cuda").view(9, 13), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x += 1
    tp.plot(x[0, 0], "loss")
    tp.publish(x, "x")
for _ in range({REPLAYS}):
    graph.replay()
torch.cuda.synchronize()
print(flush=True)
sys.stdin.read()
for _ in range(1000):
    graph.replay()
"""

OWN_CONTEXT_JOB = f"""import ctypes as c
cuda, (context, stream, graph, runnable, data, source) = c.CDLL("libcuda.so.1"), (c.c_void_p() for _ in range(6))
size = c.c_size_t(4 * 9 * 13)
assert cuda.cuInit(0) == 0 == cuda.cuCtxCreate_v2(c.byref(context), 0, 0) == cuda.cuStreamCreate(c.byref(stream), 0)
assert cuda.cuMemAlloc_v2(c.byref(data), size) == 0 == cuda.cuMemAlloc_v2(c.byref(source), size)
assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0 == cuda.cuMemcpyDtoDAsync_v2(data, source, size, stream)
tp.plot(tp.from_pointer(data.value, (), "float32"), "loss", stream=stream.value)
tp.publish(tp.from_pointer(data.value, (9, 13), "float32"), "x", stream=stream.value)
assert cuda.cuStreamEndCapture(stream, c.byref(graph)) == 0
assert cuda.cuGraphInstantiateWithFlags(c.byref(runnable), graph, c.c_uint64(0)) == 0
frames = [np.arange(i + 1, i + 1 + 9 * 13, dtype="f4") for i in range({REPLAYS})]
for frame in frames:
    assert cuda.cuMemcpyHtoDAsync_v2(source, c.c_void_p(frame.ctypes.data), size, stream) == 0
    assert cuda.cuGraphLaunch(runnable, stream) == 0
assert cuda.cuStreamSynchronize(stream) == 0
print(flush=True)
sys.stdin.read()
for _ in range(100):
    assert cuda.cuGraphLaunch(runnable, stream) == 0
"""


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("script", "drivers"),
    [(TORCH_JOB, {}), (TORCH_JOB, only_drivers(["none"])), (OWN_CONTEXT_JOB, {})],
    ids=["vulkan", "no-vulkan", "own-context"],
)
def test_a_jobs_first_calls_are_captured_and_it_ends_amid_its_replays(runtime, script, drivers):
    job = python("-c", PRELUDE + script, TENSORPANE_STRICT=1, **drivers)
    try:
        assert job.stdout.readline() == "\n", job.stderr.read()
        assert_curve("loss", pid=job.pid)
        assert saved_values("x", job.pid).tolist() == (START + REPLAYS).tolist()
        errors = finish(job).stderr
        assert len(errors.splitlines()) == bool(drivers), errors
    finally:
        job.kill()


@pytest.mark.parametrize(("first", "then"), [(0, 70), (70, 0), (70, 80), (90, 70), (70, 71), (0, 90)])
def test_no_event_enters_or_leaves_a_capture(monkeypatch, first, then):
    captures, calls = {70: 7, 71: 7, 80: 8}, []

    def call(name, *arguments):
        calls.append(name)
        if name == "cuStreamGetCaptureInfo_v2" and (number := captures.get(arguments[0].value)):
            arguments[1]._obj.value, arguments[2]._obj.value = 1, number

    monkeypatch.setattr(_cuda, "_call", call)
    monkeypatch.setattr(_cuda, "_context_of", lambda device, stream: None)
    if captures.get(first) == captures.get(then):
        _cuda.order(0, first, then)
        assert "cuStreamWaitEvent" in calls
    else:
        with pytest.raises(tp.Error, match="only one of them is in the CUDA graph"):
            _cuda.order(0, first, then)
        assert set(calls) == {"cuStreamGetCaptureInfo_v2"}


@pytest.mark.cuda
def test_a_list_with_a_stream_leaves_the_capture_whole(capfd):
    x, side, graph = torch.tensor(START, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    tp.publish([x, x + 1], "inside")
    with torch.cuda.graph(graph, stream=side):
        x += 1
        tp.publish([x, x + 1], "inside", stream=side)
        tp.publish([x, x], "into it", stream=torch.cuda.default_stream())
        with torch.cuda.stream(torch.cuda.default_stream()):
            tp.publish([x, x], "out of it", stream=side)
    for _ in range(3):
        graph.replay()
    torch.cuda.synchronize()
    assert saved_values("inside").tolist() == [(START + 3).tolist(), (START + 4).tolist()]
    assert capfd.readouterr().err.count("only one of them is in the CUDA graph") == 2


@pytest.mark.cuda
def test_steps_rates_and_what_is_refused(capfd):
    x, step, graph = torch.tensor(START, device="cuda"), torch.tensor(90, device="cuda"), torch.cuda.CUDAGraph()

    def body():
        x.add_(1)
        step.add_(10)
        tp.plot({"counted": x[0, 0]}, "dict")
        tp.plot(x[0, 0], "stepped", step)
        tp.plot(x[1], "line", step)
        if tp.wanted("rated") or not torch.cuda.is_current_stream_capturing():
            tp.publish(x, "rated", rate=1e-3, step=step)

    body()
    with tp.Viewer(offscreen=True) as viewer, torch.cuda.graph(graph):
        body()
        tp.plot(x[0, 0], "fixed point", 3)
        tp.publish(x, "fixed frame", step=3)
        tp.publish(x, "read back", vmax=x.max())
        for call in viewer.show, viewer.plot:
            with pytest.raises(tp.Error, match="publish the tensor instead"):
                call(x[0])
    for _ in range(REPLAYS - 2):
        graph.replay()
    body()
    graph.replay()
    torch.cuda.synchronize()
    assert_curve("dict/counted", count=REPLAYS + 1)
    assert_curve("stepped", 100, 10, REPLAYS + 1)
    assert saved_values("line")[:, 1].tolist() == (START[1] + REPLAYS + 1).tolist()
    assert saved_values("rated").tolist() == (START + REPLAYS + 1).tolist()
    assert {row.name for row in listed() if row.dropped} == {"fixed point", "fixed frame", "read back"}
    assert capfd.readouterr().err.count("would replay a fixed step") == 2
    tp.close()
    graph.replay()
    assert x[0, 0] == REPLAYS + 2


@pytest.mark.cuda
def test_a_watcher_follows_replays_with_their_layers():
    """The colours come from the host and the overlay from the device. The reference is the same call, uncaptured."""
    x, graph = torch.tensor(START, device="cuda"), torch.cuda.CUDAGraph()
    options = {"cmap": pattern(1, 7)[0], "overlay": torch.zeros(9, 13, dtype=torch.int32, device="cuda")}
    with torch.cuda.graph(graph):
        x.copy_(x.roll(5))
        options["overlay"].copy_(x % 3)
        tp.publish(x, "layered", **options)
    with tp.Viewer(offscreen=True, size=(13, 9), bare=True) as viewer:
        viewer.watch("layered", pid=os.getpid())
        for _ in range(6):
            graph.replay()
            expected = np.asarray(tp.render(x, **options))
            eventually(lambda expected=expected: (np.asarray(viewer.capture()) == expected).all())


@pytest.mark.part("compiled")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("on_host", [False, True], ids=["replayed", "host-step"])
def test_a_compiled_step_loses_nothing(on_host):
    """A step or a limit that the host must know keeps its own call out of the graph."""

    @torch.compile(fullgraph=True, **({"mode": "reduce-overhead"} if CUDA else {"backend": "aot_eager"}))
    def step(x, at):
        y = x + 1
        tp.plot(y[0, 0], "counted")
        tp.plot(y[0, 0], "stepped", at)
        tp.publish(y, "y", vmax=y.max() if on_host else None)
        return y

    x = torch.tensor(START, device=DEVICE)
    for i in range(REPLAYS):
        x = step(x, 7 + 2 * i if on_host else torch.tensor(7 + 2 * i, device=DEVICE)).clone()
    assert x[0, 0] == REPLAYS and not any(row.dropped for row in listed())
    assert_curve("counted")
    assert_curve("stepped", 7, 2)
    if CUDA:
        from torch._inductor.cudagraph_trees import get_manager

        assert list(get_manager(0, create_if_none_exists=False).get_roots()), "no graph was recorded"
        assert saved_values("y").tolist() == (START + REPLAYS).tolist()
