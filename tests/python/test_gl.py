"""tensorpane.gl. tests/interop has the formats, the ordering and GL's state."""

import ctypes
import re
import threading

import moderngl
import numpy as np
import pytest
import tensorpane as tp
import torch
from reference import pattern
from running import python
from support import CUDA, ROOT, finish

DEVICE = "cuda:0" if CUDA else "cpu"
RGBA = np.dstack([pattern(31, 67), np.full((31, 67), 200, "u1")])


@pytest.fixture
def gl():
    context = moderngl.create_context(450, standalone=True, backend="egl")
    yield context
    with context:
        assert context.error == "GL_NO_ERROR"
    context.release()


@pytest.fixture(scope="module", autouse=True)
def one_context_for_all():
    yield tp.Buffer(1)


@pytest.mark.parametrize("copy", [False, True])
def test_tensors_are_upright_both_ways(gl, copy):
    ring = tp.gl.Ring((67, 31), images=["rgba8"], buffers=[12], mode="turns", copy=copy)
    assert ring.copies == (copy or not CUDA) and ring.device == DEVICE and ring.depth == 1
    with ring.write() as frame:
        frame.write_image(0, torch.tensor(RGBA, device=DEVICE))
        torch.from_dlpack(frame.buffer(0, dtype="int32")).copy_(torch.tensor([4, 5, 6]))
    with ring.gl_read() as frame:
        assert gl.external_texture(frame.textures[0], frame.size, 4, 0, "f1").read() == RGBA[::-1].tobytes()
        gl.copy_buffer(own := gl.buffer(reserve=12), gl.external_buffer(frame.buffers[0], 12))
        assert np.frombuffer(own.read(), "i4").tolist() == [4, 5, 6]
        gl.detect_framebuffer(frame.framebuffer).clear(1, 0, 0, 1, viewport=(0, 0, 5, 2))
    expected, out = RGBA.copy(), torch.empty(31, 67, 4, dtype=torch.uint8, device=DEVICE)
    expected[-2:, :5] = 255, 0, 0, 255
    with ring.read() as frame:
        frame.read_image(0, out)
        assert (out.cpu().numpy() == expected).all()
        frame.read_image(0, out, flip_y=False)
        assert (out.cpu().numpy() == expected[::-1]).all()
        frame.read_image(0, corner := out[:3, :6], layout="hwc", region=(0, 0, 6, 3))
        assert (corner.cpu().numpy() == expected[-3:, :6]).all()


def test_frames_keep_their_size_across_a_resize(gl):
    ring = tp.gl.Ring((8, 6), images=["r32f", "d32f"], depth=2)
    for value in 0.25, 0.5:
        with ring.gl_write() as frame:
            gl.detect_framebuffer(frame.framebuffer).clear(value, depth=1 - value)
        ring.resize((11, 7))
    with pytest.raises(tp.RingFullError):
        ring.gl_write()
    for value, size in (0.25, (8, 6)), (0.5, (11, 7)):
        with ring.read() as frame:
            assert frame.sizes == [size, size]
            for index, out in enumerate(both := torch.empty(2, *size[::-1], device=DEVICE)):
                frame.read_image(index, out)
        assert (both[0] == value).all() and (both[1] == 1 - value).all()
    with pytest.raises(tp.RingEmptyError):
        ring.read()


def test_a_wrapped_framebuffer_survives_resizes_that_end_at_its_size(gl):
    ring, out, wrapped = tp.gl.Ring((9, 7), images=["r32f"], depth=1), torch.empty(7, 9, device=DEVICE), None
    textures = []
    for value, sizes in enumerate([[], [[9, 7]], [(3, 3), (9, 7)]]):
        [ring.resize(size) for size in sizes]
        with ring.gl_write() as frame:
            (wrapped := wrapped or gl.detect_framebuffer(frame.framebuffer)).clear(value + 1)
            textures += frame.textures
        with ring.read() as frame:
            frame.read_image(0, out)
        assert (out == value + 1).all()
    assert textures[0] == textures[1]


def test_a_cube_maps_faces_are_upright_to_a_shader(gl):
    ring, faces = tp.gl.Ring((4, 4), images=[{"format": "r8", "cube": True}], direction="to_gl"), torch.zeros(6, 4, 4)
    faces[:, :2] = 1
    shader = gl.compute_shader("""#version 450
        layout(local_size_x = 1) in; uniform samplerCube sky; layout(binding = 0) buffer all { vec2 seen; };
        void main() { seen = vec2(texture(sky, vec3(0, 0.5, 1)).r, texture(sky, vec3(0, -0.5, 1)).r); }""")
    (seen := gl.buffer(reserve=8)).bind_to_storage_buffer(0)
    with ring.write() as frame:
        frame.write_image(0, faces.to(DEVICE), layout="nhw")
    with ring.gl_read() as frame:
        ctypes.CDLL("libGL.so.1").glBindTextureUnit(0, frame.textures[0])
        shader.run()
    gl.memory_barrier()
    assert np.frombuffer(seen.read(), "f4").tolist() == [1, 0]


@pytest.mark.parametrize("copy", [False, True])
def test_an_exception_keeps_the_changes_to_a_turn(gl, copy):
    ring = tp.gl.Ring((3, 2), images=["r32f"], mode="turns", copy=copy)
    with pytest.raises(ZeroDivisionError), ring.gl_write() as frame:
        gl.detect_framebuffer(frame.framebuffer).clear(5)
        raise ZeroDivisionError
    with ring.write() as frame:
        frame.read_image(0, out := torch.empty(2, 3, device=DEVICE))
    assert (out == 5).all()


def test_the_context_must_be_current_and_any_thread_may_drop_the_ring(gl):
    held, errors = [tp.gl.Ring(buffers=[8])], []
    with held[0].gl_write() as frame, pytest.raises(ValueError, match="no framebuffer"):
        _ = frame.framebuffer

    def elsewhere():
        for call in held.pop().gl_write, lambda: tp.gl.Ring(buffers=[8]):
            with pytest.raises(tp.Error, match="no OpenGL context is current") as raised:
                call()
            errors.append(raised.type)

    (thread := threading.Thread(target=elsewhere)).start()
    thread.join()
    assert len(errors) == 2
    ring = tp.gl.Ring(buffers=[8], depth=1)
    with pytest.raises(tp.Error, match="another OpenGL context"), ring.gl_write():
        other = moderngl.create_context(450, standalone=True, backend="egl")
    other.release()
    with gl, ring.gl_write():
        pass
    assert ring.read().number == 1


def test_glx_with_no_gl_package(x_server):
    script = """import ctypes as c, sys, torch, tensorpane as tp
glfw, gl = c.CDLL("libglfw.so.3"), c.CDLL("libGL.so.1")
glfw.glfwInit()
glfw.glfwCreateWindow.restype = c.c_void_p
glfw.glfwWindowHint(0x20004, 0)  # not visible
glfw.glfwMakeContextCurrent(c.c_void_p(glfw.glfwCreateWindow(8, 8, b"", None, None)))
for _ in range(2):
    ring = tp.gl.Ring((3, 2), images=["r32i"])
    with ring.gl_write() as frame:
        gl.glClearNamedFramebufferiv(frame.framebuffer, 0x1800, 0, (c.c_int * 4)(-7))
    with ring.read() as frame:
        frame.read_image(0, out := torch.empty(2, 3, dtype=torch.int32, device=ring.device))
print(out.tolist(), {"OpenGL", "moderngl"} & set(sys.modules))"""
    done = finish(python("-c", script, **x_server.env))
    assert done.stdout == f"{[[-7] * 3] * 2} set()\n" and done.stderr.count("copied through the host") == 1


def test_the_readmes_render_arrives(gl):
    *_, code = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    exec(code, names := {"tp": tp, "torch": torch, "draw": lambda name: gl.detect_framebuffer(name).clear(1, 0, 1)})
    assert names["image"].mean((1, 2)).tolist() == pytest.approx([1, 0, 1])
