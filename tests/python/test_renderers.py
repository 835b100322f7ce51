"""The examples whose renderers are in Python, each against that renderer's own readback."""

import re

import pytest
from running import python
from support import BUILD, CUDA, ROOT, finish

EXAMPLES = ROOT / "examples"
# conda's PyTorch needs its own libstdc++ to be loaded before a renderer loads the system's.
RUN = """import runpy, sys, torch, numpy as np
sys.argv = sys.argv[1:]
globals().update(runpy.run_path(sys.argv[0]))
"""


def slangpys_driver():
    """The validation layer is older than what slangpy asks of a driver, and so reports slangpy."""
    manifests = [] if CUDA else list(BUILD.glob("lavapipe/share/vulkan/icd.d/*.json"))
    return {"VK_INSTANCE_LAYERS": None} | {
        name: path for path in manifests for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
    }


def run_example(name, steps, check, **env):
    """Runs the check with the example's variables, once it has ended. Returns the losses that it printed."""
    done = finish(python("-c", RUN + check + "\nprint('checked')", EXAMPLES / "python" / name, steps, **env))
    assert done.stdout.endswith("checked\n")
    assert done.stderr.count("copied through the host") == (not CUDA and "slangpy" not in name)
    return [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]


def test_mujoco():
    check = """
render(renderer.offFBO)
renderer.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
rgb, z = np.empty((HEIGHT, WIDTH, 3), "u1"), np.empty((HEIGHT, WIDTH), "f4")
assert colour.shape == (100, 3, HEIGHT, WIDTH) and len(colour.flatten(1).unique(dim=0)) == 100
for i in range(COUNT):
    tile = mujoco.MjrRect(i % 10 * WIDTH, (9 - i // 10) * HEIGHT, WIDTH, HEIGHT)
    mujoco.mjr_readPixels(rgb, z, tile, renderer)
    assert ((colour[i] * 255).round().permute(1, 2, 0).cpu().numpy() == rgb[::-1]).all(), i
    assert (depth[i, 0].cpu().numpy() == z[::-1]).all() and z[0].mean() > z[-1].mean(), i

# The manual's blit, with MuJoCo's defaults: shadows and multisampling, and here a reflection too.
from OpenGL import GL
model = mujoco.MjModel.from_xml_string('''<mujoco><asset><material name="shiny" reflectance=".5"/></asset><worldbody>
  <light pos="1 -2 4" dir="-1 2 -4"/><geom type="plane" size=".5 .5 1" material="shiny"/>
  <geom type="box" pos=".2 0 .4" size=".3 .2 .1" euler="20 30 0" rgba="1 0 0 1"/></worldbody></mujoco>''')
mujoco.mj_forward(model, data := mujoco.MjData(model))
mujoco.mjv_defaultFreeCamera(model, camera)
mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, 7, scene := mujoco.MjvScene(model, 9))
renderer, width, height = mujoco.MjrContext(model, 100), 213, 157
ring, viewport = tp.gl.Ring((width, height), images=["rgba8", "d32f"]), mujoco.MjrRect(0, 0, width, height)
mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, renderer)
exec(BLIT)
with ring.read() as frame:
    frame.read_image(0, colour := torch.empty(height, width, 3, dtype=torch.uint8, device=ring.device))
    frame.read_image(1, depth := torch.empty(height, width, device=ring.device))
renderer.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
rgb, z = np.empty((height, width, 3), "u1"), np.empty((height, width), "f4")
mujoco.mjr_readPixels(rgb, z, viewport, renderer)
assert renderer.offSamples == 4 and rgb.std() > 10 and z.std() > 0
assert (colour.cpu().numpy() == rgb[::-1]).all() and (depth.cpu().numpy() == z[::-1]).all()
"""
    blit = re.findall(r"```python\n(.*?)```", (ROOT / "docs/renderers/from-opengl.md").read_text(), re.S)[1]
    check = check.replace("BLIT", repr(blit))
    losses = run_example("mujoco_cameras.py", 16, check)
    assert len(losses) == 16 and losses[-1] < 0.6 * max(losses)


def test_moderngl():
    check = """
own = gl.framebuffer([gl.texture((WIDTH, HEIGHT), *kind, dtype=dtype) for *kind, dtype in
                      [(4, "f1"), (4, "f4"), (1, "f4"), (1, "f4")]])
draw(gl.buffer(vertices[faces].cpu().numpy().tobytes()), own)
for index, image in enumerate(render(vertices)):
    data = own.read(components=image.shape[2], attachment=index, dtype="f4")
    expected = np.frombuffer(data, "f4").reshape(image.shape)[::-1]
    assert np.abs(image.cpu().numpy() - expected).max() <= (0 if index else 1e-6) < expected.std(), index
"""
    losses = run_example("moderngl_fit.py", 25, check)
    assert len(losses) == 25 and losses[0] > 0.3 and losses[-1] < 0.002


def test_slangpy():
    """Also with a texture, which the example does not have."""
    check = """
given, taken = (each.to_numpy().view("f4").reshape(HEIGHT, WIDTH, -1) for each in (heights, colours))
assert (given[..., 0] == (6 * ripples).cpu().numpy()).all() and (taken == lit.cpu().numpy()).all()
assert lit.data_ptr() == imported[1].tensor().ptr
slopes = -np.diff(given[..., 0], axis=1)[:-1], -np.diff(given[..., 0], axis=0)[:, :-1]
light = ((-0.6 * slopes[0] + 0.8) / np.sqrt(slopes[0] ** 2 + slopes[1] ** 2 + 1)).clip(0, 1)
assert np.abs(taken[:-1, :-1, 0] - light).max() < 1e-5 and light.std() > 0.1

usage = spy.TextureUsage.unordered_access | spy.TextureUsage.copy_source | spy.TextureUsage.shared
texture = device.create_texture(format=spy.Format.rgba32_float, width=67, height=31, usage=usage)
module = device.load_module_from_source("doubling", '''[shader("compute")] [numthreads(1, 1, 1)]
    void main(uint2 at: SV_DispatchThreadID, RWTexture2D<float4> image) { image[at] = 2 * image[at] + at.xyxy; }''')
kernel = device.create_compute_kernel(device.link_program([module], [module.entry_point("main")]))
device.wait()
handle = tp.Handle("image", texture.shared_handle.value, adapter.luid)
image = tp.Image("rgba32f", (67, 31), context=context, handle=handle, usage=0xF)
ring, x = tp.Ring(images=[image], mode="turns", context=context), torch.rand(31, 67, 4, device=context.device)
with ring.write() as frame:
    frame.write_image(0, x)
with ring.vk_write():
    kernel.dispatch([67, 31, 1], image=texture)
with ring.read() as frame:
    frame.read_image(0, out := torch.empty_like(x))
assert (out.cpu().numpy() == texture.to_numpy()).all()
assert np.allclose(out.cpu().numpy(), 2 * x.cpu().numpy() + np.mgrid[:31, :67][[1, 0, 1, 0]].transpose(1, 2, 0))
"""
    run_example("slangpy_shading.py", 5, check, **slangpys_driver())


@pytest.mark.parametrize("way", ["--ring", "--queue" if CUDA else "--window"])
def test_slangpy_with_a_network(way, x_server):
    """The GPU cannot present, and lavapipe has no graphs. Either way the screen is that of PyTorch's own network."""
    check = """
def blur(x):
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)), "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)).mean((3, 4))
drawn, (y, x) = noisy[0].cpu().numpy(), np.mgrid[:HEIGHT, :WIDTH]
clean = 0.5 + 0.3 * np.cos(np.hypot(x - 100, y - 70) / 14 - 0.4 + np.array([0, 2, 4])[:, None, None])
shown = screen.to_numpy()[..., :3].transpose(2, 0, 1) / 255
assert np.abs(shown - blur(blur(drawn))).max() < 0.6 / 255 and torch.equal(graph.output, network(noisy))
assert (drawn - clean).std() > 0.1 > 3 * (shown - clean).std()
print("checked", ring is None)
"""
    flags = [way] if way == "--window" else [way, "--offscreen"]
    script = EXAMPLES / "python" / "slangpy_network.py"
    done = finish(python("-c", RUN + check, script, 5, *flags, **slangpys_driver() | x_server.env))
    assert done.stdout.endswith(f"checked {way == '--queue'}\n")


@pytest.mark.part("manual")
@pytest.mark.parametrize("page", ["from-opengl.md", "from-python.md"])
def test_the_manuals_first_programs_print_what_they_say(page):
    code, said = re.search(
        r"```python\n(.*?)\n# ([^\n]*\n)```", (ROOT / "docs/renderers" / page).read_text(), re.S
    ).groups()
    env = slangpys_driver() if "slangpy" in code else {}
    assert finish(python("-c", f"import torch\n{code}", **env)).stdout == said


@pytest.mark.cuda
@pytest.mark.part("torch-rows")
def test_pytorchs_rows_run_and_are_right():
    printed = finish(python(EXAMPLES / "bench" / "torch_rows.py", "--quick", **slangpys_driver()), timeout=280).stdout
    names = {line.split()[0] for line in printed.splitlines()}
    works = "reduce", "convolve", "convolve-rgba"
    assert {f"graph/{work}-{way}" for work in works for way in ("gl", "queue")} <= names


@pytest.mark.cuda
@pytest.mark.part("rows")
def test_the_benchmarks_rows_run_and_are_right():
    printed = finish(python(EXAMPLES / "bench" / "renderer_rows.py", "--quick", **slangpys_driver())).stdout
    names = {line.split()[0] for line in printed.splitlines()}
    assert {"moderngl/map-batch-8", "moderngl/ring-3", "slangpy/own", "slangpy/ring-8", "mujoco/ring-100"} <= names
