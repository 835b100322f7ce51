"""Layers and view shaders from Python."""

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import saved
from layered import GREEN, assert_layers
from reference import label_colour, pattern
from running import PRELUDE, python
from support import CUDA, finish, only_drivers

pytestmark = pytest.mark.part("all")

DEVICE = "cuda" if CUDA else "cpu"
IMAGE = pattern(45, 67)
BOXES = [[3, 2, 20, 11], [10.7, 7.2, 33.9, 21.5], [30, 15, 80, 44], [0, 0, 66, 44]]
INVERT = "vec4 shade(ivec2 at) { return vec4(1.0 - value(at).rgb / 255.0, 1); }"


def on_device(values):
    return torch.as_tensor(values, device=DEVICE)


@pytest.mark.host
def test_positions_are_torchvisions():
    from torchvision.utils import draw_bounding_boxes, draw_segmentation_masks

    image, boxes = torch.from_numpy(IMAGE).permute(2, 0, 1), torch.tensor(BOXES)
    theirs = draw_bounding_boxes(image, boxes, colors=GREEN)
    assert (np.asarray(tp.render(image, boxes=boxes))[..., :3] == theirs.permute(1, 2, 0).numpy()).all()
    classes = torch.from_numpy(pattern(45, 67, seed=1)[..., 0] % 4).long()
    masks, colours = classes == torch.arange(1, 4)[:, None, None], [label_colour(n, True) for n in (1, 2, 3)]
    theirs = draw_segmentation_masks(image, masks, 0.6, colours).permute(1, 2, 0).numpy().astype(int)
    assert np.abs(np.asarray(tp.render(image, overlay=classes, overlay_alpha=0.6))[..., :3] - theirs).max() <= 2


def test_lists_arrays_and_tensors_all_serve():
    mask = np.array([[0, 1, 2], [3, 0, 1]])
    expected = {"boxes": np.array(BOXES), "labels": np.arange(4), "overlay": mask, "points": np.array([[5, 9]])}
    for layers in [
        {"boxes": BOXES, "labels": range(4), "overlay": mask.tolist(), "points": [(5, 9)], "lines": []},
        {
            "boxes": list(np.array(BOXES)),
            "labels": list(torch.arange(4)),
            "overlay": mask[..., None],
            "points": [np.array([5, 9])],
        },
        {name: on_device(values) for name, values in expected.items()} | {"lines": torch.zeros(0, 4, device=DEVICE)},
    ]:
        assert_layers(np.asarray(tp.render(on_device(IMAGE), **layers)), IMAGE, **expected)
    names = ["a", "b\0", "\ud800", "a"]
    pictures = [
        np.asarray(tp.render(on_device(IMAGE), boxes=BOXES, labels=each)) for each in (names, np.array(names, object))
    ]
    assert (pictures[0] == pictures[1]).all() and (pictures[0][2, 5] == pictures[0][0, 5]).all()


@pytest.mark.host
@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"boxes": [[1, 2, 3, 4], [1, 2]]}, ValueError, "boxes has rows of 2 and of 4 numbers"),
        ({"points": [["1", "2"]]}, ValueError, "points must hold numbers"),
        ({"boxes": {"x": 1}}, TypeError, "boxes: a dict is not a tensor"),
        ({"boxes": BOXES, "labels": "cat"}, TypeError, "labels: a str is not a tensor"),
        ({"shader": "flow.glsl"}, ValueError, "give a file as a pathlib.Path"),
        ({"shader": 3}, TypeError, "expected GLSL as a str, or a Path"),
    ],
)
def test_mistakes_are_named(options, error, words):
    with pytest.raises(error, match=words):
        tp.render(IMAGE, **options)


def test_a_job_drops_bad_layers_and_never_runs_the_compiler(runtime, tmp_path):
    (tmp_path / "a.glsl").write_text(INVERT)
    script = f"""import pathlib, resource, torch
torch.compile(lambda x: x + 0, backend="eager")(torch.ones(1, device="{DEVICE}"))  # it may run programs of its own
children = resource.getrusage(resource.RUSAGE_CHILDREN)
x, boxes = torch.tensor(x[:45, :67], device="{DEVICE}"), torch.tensor({BOXES}, device="{DEVICE}")
tp.publish(x, boxes=boxes, labels=[1]); tp.publish(x, boxes=[[1], [1, 2]]); tp.publish(x, shader=pathlib.Path("none"))
step = lambda x, boxes: tp.publish(x + 0, boxes=boxes, labels=[1, 2, 3, 4], overlay=np.eye(2, dtype=int), shader=path)
path = pathlib.Path("a.glsl"); torch.compile(step, backend="eager", fullgraph=True)(x, boxes)
print(resource.getrusage(resource.RUSAGE_CHILDREN) != children, flush=True); input()"""
    job = python("-c", PRELUDE + script)
    try:
        assert job.stdout.readline() == "False\n", job.stderr.read()
        array = ~np.random.default_rng(0).integers(0, 256, (720, 1280, 3), "u1")[:45, :67]
        assert_layers(
            saved(pid=job.pid), array, boxes=np.array(BOXES), labels=[1, 2, 3, 4], overlay=np.eye(2, dtype=int)
        )
    finally:
        print(file=job.stdin, flush=True)
        said = finish(job).stderr
    assert all(words in said for words in ("one label for each box", "rows of 1 and of 2", "cannot be read"))


@pytest.mark.cuda
@pytest.mark.parametrize("drivers", [{}, only_drivers(["lvp", "lavapipe"])], ids=["Vulkan", "CUDA only"])
def test_layers_are_read_on_the_stream_with_no_wait(runtime, drivers):
    script = f"""import torch
x, boxes = torch.tensor(x[:45, :67], device="cuda"), torch.tensor({BOXES}, device="cuda")
mask, late = np.ones((300, 300), "i8"), torch.zeros_like(boxes)
with torch.cuda.stream(stream := torch.cuda.Stream()):
    for busy in (False, True):
        torch.cuda._sleep(busy * 10**9)
        mask[:] = 2
        tp.publish(x, boxes=late.copy_(boxes), overlay=mask, labels=[1, 2, 3, 4])
        mask[:] = 3; late.zero_()
        print(stream.query(), flush=True) if busy else stream.synchronize()
input()"""
    job = python("-c", PRELUDE + script, **drivers)
    try:
        assert job.stdout.readline() == "False\n", job.stderr.read()
        array = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), "u1")[:45, :67]
        assert_layers(saved(pid=job.pid), array, boxes=np.array(BOXES), labels=[1, 2, 3, 4], overlay=np.full((1, 1), 2))
    finally:
        print(file=job.stdin, flush=True)
        finish(job)
