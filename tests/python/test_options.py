"""Each option of the library's table reaches the command line, its help, Python, the wire and the manual."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
import tensorpane as tp
from feeds import saved
from PIL import Image
from support import ROOT, run
from tensorpane._options import CHOICE, TABLE

pytestmark = pytest.mark.host

COLOURS = np.random.default_rng(0).normal(0.5, 0.1, (2, 3, 24, 32)).astype("f4")
PLANES = COLOURS[:, 0] * np.float32([[[1]], [[5]]])
BOXES = np.array([[2, 3, 20, 15]])
SHADER = "vec4 shade(ivec2 at) { return vec4(at.x & 1, 0, 0, 1); }"
# For each option: a value that changes the picture, the tensor, and the other options that it needs.
SAMPLES = {
    "layout": ("nhw", COLOURS, {}),
    "axes": ("nwh", PLANES, {}),
    "index": ([1, -1], COLOURS, {"axes": "sshw"}),
    "step": (7.5, PLANES, {}),
    "cmap": ("turbo_r", PLANES, {}),
    "scale": ("symmetric", PLANES, {}),
    "bgr": (True, COLOURS, {}),
    "vmin": (0.5, PLANES, {}),
    "vmax": (0.5, PLANES, {}),
    "mean": ([0.1, 0.2, -0.1], COLOURS, {}),
    "std": (0.5, COLOURS, {}),
    "per_tile": (True, PLANES, {}),
    "columns": (1, PLANES, {}),
    "origin": ("lower", PLANES, {}),
    "aspect": ("auto", PLANES, {}),
    "ticks": ({0: ["a", "b"]}, PLANES, {}),
    "shader": (Path("view.glsl"), PLANES, {}),
    "overlay": (np.eye(8, dtype="u1"), PLANES, {}),
    "overlay_alpha": (0.9, PLANES, {"overlay": np.eye(8, dtype="u1")}),
    "overlay_range": ([-1, 2], PLANES, {"overlay": PLANES[0]}),
    "boxes": (BOXES, PLANES, {}),
    "box_format": ("xywh", PLANES, {"boxes": BOXES}),
    "scores": (np.array([0.5]), PLANES, {"boxes": BOXES}),
    "labels": (np.array([5]), PLANES, {"boxes": BOXES}),
    "lines": (BOXES, PLANES, {}),
    "points": (BOXES[:, :2], PLANES, {}),
}
LISTED = [row[:3] for row in TABLE if row[2]]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("view.glsl").write_text(SHADER)
    yield
    tp.close()


def as_flag(name, value):
    flag = "--" + name.replace("_", "-")
    if isinstance(value, np.ndarray):
        np.save(f"{name}.npy", value)
        value = f"{name}.npy"
    if isinstance(value, dict):
        value = f"0:{','.join(value[0])}"
    return flag if value is True else f"{flag}={','.join(map(str, value)) if isinstance(value, list) else value}"


def choices_of(name):
    """As the library lists them when it refuses another."""
    with pytest.raises(ValueError, match=f"{name} is '[?]'; expected") as refusal:
        tp.render(PLANES, **{name: "?"})
    return list(itertools.takewhile(str.isalnum, str(refusal.value).partition("expected ")[2].split(", ")))


def test_the_help_and_the_manual_have_each_option_and_choice():
    printed = run("tensorpane", "render", "--help").stdout
    pictures, layers, python = (
        (ROOT / "docs/viewing" / page).read_text() for page in ("pictures.md", "layers.md", "python.md")
    )
    assert max(map(len, printed.splitlines())) <= 120
    for name, kind, about in LISTED:
        flag, choices = as_flag(name, True), choices_of(name) if kind == CHOICE else []
        (after,) = [part for part in printed.split("\n  --") if f"--{part}".startswith(f"{flag} ") and about in part]
        assert kind != CHOICE or after.partition(":\n")[2].replace(",", " ").split() == choices
        assert all(re.search(f"{name}= +{re.escape(about)}", each.__doc__) for each in (tp.imshow, tp.Viewer.show))
        assert ", ".join(choices) in tp.imshow.__doc__
        assert f"`{flag}" in pictures and all(choice in pictures + layers for choice in choices), name
    assert "[picture option](pictures.md" in python


@pytest.mark.parametrize("name", dict.fromkeys(row[0] for row in LISTED))
def test_python_the_command_and_a_watcher_paint_the_same(name):
    value, array, others = SAMPLES[name]
    options = others | {name: value}
    painted = np.asarray(tp.render(array, **options))
    assert np.array_equal(painted, tp.render(array, **others)) == (
        name in ("step", "aspect", "ticks", "scores")
    )  # for a viewer
    np.save("in.npy", array)
    run("tensorpane", "render", "in.npy", "-o", "file.png", *(as_flag(*each) for each in options.items()))
    with Image.open("file.png") as image:
        assert np.array_equal(image, painted)
    tp.publish(array, name, **options)
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(saved, name)
        while wait([saving], 0.05).not_done:  # the watcher waits two seconds for a fresh frame
            tp.publish(array, name, **options)
    assert np.array_equal(saving.result(), painted)
