"""Streams of CUDA contexts other than the primary one. Each test is a process of its own."""

import pytest
from running import PRELUDE, python
from support import finish

pytestmark = [pytest.mark.cuda, pytest.mark.part("all")]

PYCUDA = """
import subprocess
import pycuda.autoinit, pycuda.driver as cuda, pycuda.gpuarray as gpuarray

frames = np.random.default_rng(0).integers(0, 256, (21, 45, 67, 3), "u1")
source, ballast, created = gpuarray.to_gpu(frames), cuda.mem_alloc(1 << 30), cuda.Stream()
viewer = tp.Viewer(size=(67, 45), bare=True, offscreen=True)

def late(number, stream):
    '''A new array, whose contents are still some milliseconds away.'''
    frame = gpuarray.empty(frames[0].shape, "u1")
    for _ in range(10):
        cuda.memset_d32_async(ballast, 0, 1 << 28, stream)
    cuda.memcpy_dtod_async(frame.gpudata, source.ptr + number * frame.nbytes, frame.nbytes, stream)
    return frame

def saved(name):
    command = [os.environ["TP_BUILD"] + "/bin/tensorpane", "watch", name, "--pid", str(os.getpid()), "-o", "out.npy"]
    done = subprocess.run(command, capture_output=True, text=True)  # it says that it saves the last frame
    assert done.returncode == 0, done.stderr
    return np.load("out.npy")

for number, expected in enumerate(frames):
    stream = created if number % 2 else None
    viewer.show(late(number, stream), stream=stream)
    assert (np.asarray(viewer.capture())[..., :3] == expected).all(), f"show {number}"
    assert (np.asarray(tp.render(late(-number % 21, stream), stream=stream))[..., :3] == frames[-number]).all(), number
    tp.plot(tp.from_pointer(late(number, stream).gpudata, (), "uint8"), "first", stream=stream)
    tp.publish(late(number, stream), "default" if stream is None else "created", stream=stream)
assert cuda.Context.get_current().handle == pycuda.autoinit.context.handle
assert (saved("default") == frames[20]).all() and (saved("created") == frames[19]).all()
assert (points := saved("first"))[:, 1].tolist() == frames[:, 0, 0, 0].tolist(), points
viewer.close()
"""


def test_pycuda_with_its_own_context(runtime):
    done = finish(python("-c", PRELUDE + PYCUDA, TENSORPANE_STRICT=1))
    assert done.stderr == ""


MAKE_CONTEXT_AND_STREAM = {
    "green": """
assert cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0 == cuda.cuCtxSetCurrent(context)
assert cuda.cuDeviceGetDevResource(0, cores := c.create_string_buffer(4096), 1) == 0
assert cuda.cuDevResourceGenerateDesc(c.byref(desc := c.c_void_p()), cores, 1) == 0
assert cuda.cuGreenCtxCreate(c.byref(green := c.c_void_p()), desc, 0, 1) == 0
assert cuda.cuGreenCtxStreamCreate(c.byref(stream), green, 1, 0) == 0
""",
    "own": "assert cuda.cuCtxCreate_v2(c.byref(context), 0, 0) == 0 == cuda.cuStreamCreate(c.byref(stream), 0)",
}


@pytest.mark.parametrize("kind", MAKE_CONTEXT_AND_STREAM)
def test_the_drivers_own_calls(kind):
    """The tensor's owner is let go once the stream has passed it. 2 is the per-thread stream."""
    script = f"""
import ctypes as c, threading, weakref
cuda, context, stream, data = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p(), c.c_uint64()
assert cuda.cuInit(0) == 0
{MAKE_CONTEXT_AND_STREAM[kind]}
assert cuda.cuMemAlloc_v2(c.byref(data), size := c.c_size_t(1 << 30)) == 0
viewer = tp.Viewer(size=(67, 45), bare=True, offscreen=True)
for level, on in enumerate([stream.value, None, 2] * 2):
    for value in [255] * 10 + [level]:
        assert cuda.cuMemsetD8Async(data, value, size, c.c_void_p(on)) == 0
    tensor, released = tp.from_pointer(data.value, (45, 67, 3), "uint8"), threading.Event()
    weakref.finalize(tensor, released.set)
    viewer.show(tensor, stream=on)
    del tensor
    assert (shown := np.unique(np.asarray(viewer.capture())[..., :3]).tolist()) == [level], (level, shown)
    assert released.wait(10)
assert cuda.cuCtxGetCurrent(c.byref(current := c.c_void_p())) == 0 and current.value == context.value
"""
    assert finish(python("-c", PRELUDE + script)).stderr == ""
