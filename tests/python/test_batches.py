"""Lists with an entry for each tile, torchvision's types, and names along axes."""

import re

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import saved, saved_values
from layered import assert_layers
from PIL import Image
from reading import read
from reference import assert_picture, pattern
from support import CUDA, ROOT
from tensorpane._everyday import say_once

DEVICE = "cuda" if CUDA else "cpu"
IMAGES = [pattern(20, 32, seed=seed) for seed in range(3)]
BOXES = [[[2, 3, 12, 9], [8, 6, 30, 18]], [], [[16, 4, 28, 16]]]
PADDED = np.array([[*boxes, *[[np.nan] * 4] * (2 - len(boxes))] for boxes in BOXES])
LABELS = [[1, 2], [], [7]]
KINDS = {"lists": lambda part: part, "numpy": np.array, "torch": lambda part: torch.tensor(part, device=DEVICE)}


@pytest.fixture(autouse=True)
def own_feeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    say_once.cache_clear()
    yield
    tp.close()


def render(x, **options):
    return np.asarray(tp.render(x, **options))


def on_device(arrays):
    return [torch.tensor(array, device=DEVICE) for array in arrays]


@pytest.mark.parametrize("kind", KINDS)
def test_a_list_has_the_shapes_of_each_tile(kind):
    points = [[], [[5, 5], [9, 1], [30, 2]], [[0, 19]]]
    given = {"boxes": BOXES, "labels": LABELS, "scores": [[0.9, 0.8], [], [0.7]], "points": points}
    got = render(on_device(IMAGES), **{name: list(map(KINDS[kind], parts)) for name, parts in given.items()})
    points = np.array([[*each, *[[np.nan] * 2] * (3 - len(each))] for each in points])
    assert_layers(got, np.stack(IMAGES), boxes=PADDED, labels=[[1, 2], [0, 0], [7, 0]], points=points)


def test_texts_and_scores_for_each_tile_reach_a_viewer():
    with tp.Viewer(offscreen=True, size=(960, 24 + 200 + 64)) as viewer:
        viewer.show(
            on_device(IMAGES),
            boxes=on_device(BOXES),
            labels=[["a", "b"], [], ["cat"]],
            scores=on_device([[0.9, 0.8], [], [0.75]]),
            columns=3,
        )
        assert "cat 0.75" in read(np.asarray(viewer.capture())[24 + 41 : 24 + 58, 800:880, :3])


@pytest.mark.host
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"boxes": BOXES[:2]}, r"\[2, 2, 4\]; expected .* for N tiles, and the picture .* has 3"),
        ({"boxes": BOXES, "labels": [[1], [], [2, 7]]}, r"the tiles have \[1, 0, 2\] labels and \[2, 0, 1\] boxes"),
        ({"boxes": BOXES, "labels": [1, 2, 7]}, "one label for each box"),
        ({"boxes": [np.ones((1, 4)), np.ones((2, 5)), []]}, "differ in more than their length"),
        ({"boxes": [torch.ones(1, 5)] * 3}, "a score or a visibility"),
        ({"overlay": [np.ones((4, 4)), np.ones((2, 4, 4)), np.ones((4, 4))]}, r"an entry of the shape \(2, 4, 4\)"),
        ({"ticks": {0: ["a"]}}, "1 name for axis 0"),
        ({"ticks": {-5: ["a"]}}, "names for axis -5, and the tensor has 4 axes"),
    ],
)
def test_a_list_that_does_not_fit_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        tp.render(IMAGES, **options)


@pytest.mark.parametrize("kind", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_images_of_several_sizes_each_have_their_own_mask_and_scale(kind, dtype):
    images, convert = [pattern(20, 32), pattern(12, 16, seed=1)], KINDS[kind]
    masks, box = [(pattern(*size, 1)[..., 0] % 3).astype(dtype) for size in [(20, 32), (6, 8)]], [0.25, 0.5, 0.75, 0.75]
    for overlay, boxes in (
        ([convert(mask) for mask in masks], [convert([box])] * 2),
        (convert(masks[0][::4, ::4]), [box]),
    ):
        got = render(list(map(convert, images)), overlay=overlay, boxes=boxes, box_format="xyxyn")
        for image, mask, left in zip(
            images, masks if type(overlay) is list else [masks[0][::4, ::4]] * 2, (0, 32), strict=True
        ):
            height, width = image.shape[:2]
            assert_layers(
                got[:height, left : left + width],
                image,
                overlay=mask,
                boxes=np.array([box]) * [width, height, width, height],
            )
        assert not got[12:, 32:].any() and not got[:, 48:].any()


def test_masks_of_several_sizes_over_images_of_one(capfd):
    masks = [pattern(*size, 1)[..., 0] % 3 for size in [(10, 16), (20, 32), (32, 20)]]
    got = render(np.stack(IMAGES), overlay=[Image.fromarray(masks[0]), *masks[1:]], columns=1)
    for tile, (image, mask) in enumerate(zip(IMAGES, masks, strict=True)):
        assert_layers(got[20 * tile : 20 * tile + 20], image, overlay=mask)
    assert capfd.readouterr().err.count("other proportions than its image") == 1


@pytest.mark.parametrize("kind", ["numpy", "torch"])
def test_three_planes_in_a_list_are_tiles_unless_they_are_called_channels(kind):
    planes = IMAGES[0].transpose(2, 0, 1)
    assert_picture(render(list(map(KINDS[kind], planes))), planes, layout="nhw")
    assert_picture(render(list(map(KINDS[kind], planes)), layout="chw"), planes)
    assert_picture(render(planes.tolist()), planes)
    assert_picture(
        render(
            list(map(KINDS[kind], planes)), shader="vec4 shade(ivec2 at) { return vec4(value(at).rgb / 255.0, 1); }"
        ),
        planes,
    )


@pytest.mark.host
def test_torchvisions_boxes_bring_their_format():
    from torchvision.transforms.v2.functional import convert_bounding_box_format
    from torchvision.tv_tensors import BoundingBoxes

    def in_format(boxes, name):
        corners = BoundingBoxes(torch.tensor(boxes).float().reshape(-1, 4), format="XYXY", canvas_size=(20, 32))
        return convert_bounding_box_format(corners, new_format=name)

    for name in "XYXY", "XYWH", "CXCYWH":
        assert_layers(render(IMAGES[0], boxes=in_format(BOXES[0], name)), IMAGES[0], boxes=PADDED[0])
        assert_layers(render(IMAGES, boxes=[in_format(each, name) for each in BOXES]), np.stack(IMAGES), boxes=PADDED)
    with pytest.raises(ValueError, match="the formats xywh and xyxy"):
        tp.render(IMAGES[0], boxes=in_format(BOXES[0], "XYWH"), box_format="xyxy")
    with pytest.raises(ValueError, match="rotated format XYWHR"):
        tp.render(IMAGES[0], boxes=BoundingBoxes(torch.ones(1, 5), format="XYWHR", canvas_size=(20, 32)))

    def step(x, boxes):
        tp.publish(x + 0, "x", boxes=boxes, labels=LABELS, ticks={0: ["a", "b", "c"]})

    torch.compile(step, backend="eager", fullgraph=True)(
        torch.tensor(np.stack(IMAGES)), [in_format(each, "XYWH") for each in BOXES]
    )
    assert_layers(saved("x"), np.stack(IMAGES), boxes=PADDED, labels=[[1, 2], [0, 0], [7, 0]])


def test_the_manuals_keypoints_leave_out_those_with_no_label():
    names = {"torch": torch, "keypoints": torch.tensor([[[5, 7, 2], [0, 0, 0], [9, 3, 1]]], device=DEVICE)}
    exec(re.search(r"^points = .*", (ROOT / "docs/viewing/layers.md").read_text(), re.MULTILINE)[0], names)
    assert_layers(render(on_device(IMAGES)[0], points=names["points"]), IMAGES[0], points=np.array([[5, 7], [9, 3]]))


def test_complex128_has_one_rule_wherever_it_comes_from():
    values, phase = 1e9 + np.arange(8) + 0.5j, "vec4 shade(ivec2 at) { return vec4(value(at).g, 0, 0, 1); }"
    for x in values, torch.tensor(values, device=DEVICE), torch.tensor(values.conj(), device=DEVICE).conj():
        assert len(np.unique(render(x)[0], axis=0)) == 8 and (np.abs(render(x, shader=phase)[..., 0] - 127.5) < 1).all()
        tp.publish(x, "x")
        assert (saved_values("x") == values).all()


@pytest.mark.host
def test_ticks_count_the_axes_that_the_caller_sees():
    with pytest.raises(TypeError, match="ticks must be a dict"):
        tp.publish(IMAGES[0], ticks=["a"])
    with tp.Viewer(offscreen=True, size=(600, 300)) as viewer:
        torch.vmap(lambda x: viewer.show(x, ticks={0: np.array(["p", "q"]), -1: range(7, 9)}) or x)(
            torch.zeros(2, 2, 2)
        )
        viewer.send_event("move", at=(420, 180))
        assert '[1, 1 "q", 1 "8"]' in read(np.asarray(viewer.capture())[-24:, :, :3])


@pytest.mark.host
def test_a_rotation_or_further_pages_of_an_image_are_said_once(capfd):
    image, exif = Image.fromarray(IMAGES[0]), Image.Exif()
    exif[274] = 6
    image.save("turned.jpg", exif=exif)
    image.save("pages.tif", save_all=True, append_images=[image])
    image.save("plain.png")
    for name, words in ("plain.png", None), ("turned.jpg", "exif_transpose(image)"), ("pages.tif", "Iterator(image)"):
        with Image.open(name) as opened:
            assert render(opened).shape == render(opened).shape == (20, 32, 4)
        assert [words in line for line in capfd.readouterr().err.splitlines()] == [True] * bool(words)


@pytest.mark.host
def test_names_are_written_as_people_read_them():
    with tp.Viewer(offscreen=True, size=(600, 300)) as viewer:
        viewer.show(np.zeros((1, 1)), ticks={0: ["a\n"], 1: np.float32([0.1])})
        viewer.send_event("move", at=(320, 120))
        assert r'[0 "a\n", 0 "0.1"]' in read(np.asarray(viewer.capture())[-24:, :, :3])


@pytest.mark.host
def test_ambiguous_names_and_lists_are_refused():
    from torchvision.tv_tensors import BoundingBoxes

    own = BoundingBoxes([[1, 2, 3, 4]], format="XYWH", canvas_size=(9, 9))
    for words, options in {
        "ticks must be a dict": {"ticks": {0: {"a", "b"}}},
        "axis 0 twice": {"ticks": {0: ["a", "b"], -3: ["c", "d"]}},
        "for a tile that has none": {"boxes": [None, [[1, 2, 3, 4]]]},
        "formats xywh and xyxy": {"boxes": [own, torch.ones(1, 4)]},
        "expected two numbers": {"overlay_range": "0,1"},
    }.items():
        with pytest.raises((TypeError, ValueError), match=words):
            tp.render(np.zeros((2, 9, 9)), **options)
