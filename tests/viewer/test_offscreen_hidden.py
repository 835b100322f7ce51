"""What a pane says of data that is hard to see, and that its text can be read."""

import numpy as np
import pytest
from reading import read
from reference import pattern
from window import BELOW, HEADER, KEY_DOWN, TOOLBAR, field

SHIFT = 1


def test_the_range_key_has_every_scale(offscreen):
    (viewer := offscreen(13, 9)).show(array := np.exp(field(9, 13)) - 0.2, vmax=2, cmap="gray")
    viewer.shows(array, vmax=2, cmap="gray")
    viewer.press(*"RR")
    for scale in ("symmetric", "log", "minmax", "robust"):
        viewer.press("R")
        viewer.shows(array, scale=scale, cmap="gray", slack=0.004)
    viewer.press("R")
    viewer.shows(array, vmax=2, cmap="gray")


def test_a_pictures_own_scale_can_be_held_and_its_table_replaced(offscreen):
    viewer, array, table = offscreen(13, 9), np.exp(field(9, 13)), pattern(9, 3, 1)[..., 0]
    viewer.show(array, scale="log", colors=table)
    viewer.shows(array, scale="log", colors=table, slack=2e-5)
    viewer.press("E", "E")
    viewer.pixels()
    viewer.press("R", "M")
    viewer.show(2 * array, scale="log", colors=table)
    middle = np.sqrt(array.min() * array.max())
    viewer.shows(2 * array, scale="log", vmin=array.min(), vmax=middle, cmap="magma", slack=2e-5)


def test_the_pane_names_the_key_that_helps(offscreen):
    viewer, line = offscreen(900, 300, 0), np.s_[300 - BELOW : 300 - BELOW + 18]
    viewer.show(pattern(60, 80) // 40)
    viewer.says("only a small part of the range; press Shift+R twice, or set scale to minmax", line)
    for _ in range(2):
        viewer.send(KEY_DOWN, key=ord("R"), modifiers=SHIFT)
    viewer.says("range minmax")
    assert "range" not in read(viewer.pixels()[line]) and viewer.pixels()[HEADER:-BELOW].max() > 250
    viewer.press("0")
    viewer.show(pattern(60, 80) % 2, cmap="magma")  # which is also dim
    viewer.says("cmap has no effect; press C, or give axes", line)


@pytest.mark.host
def test_nine_panes_keep_their_names_their_counts_and_their_bars(offscreen):
    viewer, array = offscreen(640, TOOLBAR + 600, 0), np.linspace(-1.5, 2.5, 300 * 300, dtype="f4").reshape(300, 300)
    array[1:-1:2] = np.nan
    for index in range(9):
        viewer.show(array, f"encoder.block{index}.attention".encode(), cmap="gray")
    pixels = viewer.pixels()[TOOLBAR:]
    assert "encoder.block0.attention" in read(pixels[:HEADER, :208])
    assert "44700 NaN, 0 inf" in read(pixels[HEADER : 2 * HEADER, 66:208])
    assert "-1.5" in read(pixels[176:192, :100]) and "2.5" in read(pixels[176:192, 100:208])
    bar = pixels[173, 8:200, 0].astype(int)
    assert bar[0] == 0 and bar[-1] > 250 and (np.diff(bar) > 0).all()


@pytest.mark.host
def test_names_in_a_script_that_the_font_lacks_differ(offscreen):
    headers = []
    for name in ("输入", "输出", "入输"):
        (viewer := offscreen(300, 200, 0)).show(pattern(9, 13), name.encode())
        headers.append([viewer.pixels()[:HEADER, x : x + 8].tobytes() for x in (8, 16)])
    assert headers[0][0] == headers[1][0] and headers[0][1] != headers[1][1] and headers[2] == headers[0][::-1]
