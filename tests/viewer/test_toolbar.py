"""The toolbar does by mouse what the keys do."""

import numpy as np
import pytest
from binding import lib
from reading import read
from reference import assert_picture, pattern
from steering import SIZE, TOOLS, drag, item
from support import eventually
from window import ESCAPE, KEY_DOWN, field

pytestmark = pytest.mark.host
PICTURE = np.s_[52:436]


def choose(viewer, tool, index):
    viewer.click(TOOLS[tool], 14)
    viewer.click(TOOLS[tool], item(index))


def picture(viewer):
    return viewer.pixels()[PICTURE][::16, ::16]


def test_the_look(offscreen):
    viewer, values = offscreen(*SIZE, 0), field(24, 50)
    viewer.show(values, cmap="jet")
    viewer.says("jet", np.s_[5:23, 8:96])
    choose(viewer, "map", 2)
    assert_picture(picture(viewer), values, cmap="magma")
    viewer.press("M")
    choose(viewer, "range", 3)
    assert_picture(picture(viewer), values, cmap="inferno", vmin=-abs(values).max(), vmax=abs(values).max())
    viewer.click(TOOLS["map"], 14), viewer.press(ESCAPE), viewer.click(TOOLS["map"], item(1))
    choose(viewer, "map", 0), choose(viewer, "range", 0)
    assert_picture(picture(viewer), values, cmap="jet")

    viewer.show(colours := pattern(24, 50), overlay=np.ones((24, 50), "u1"))
    assert (picture(viewer) != colours).any()
    viewer.click(TOOLS["layers"], 14)
    assert (picture(viewer) == colours).all()
    choose(viewer, "channel", 2), choose(viewer, "map", 7)
    assert (abs(picture(viewer).astype(int) - colours[..., 1:2]) <= 1).all()


def test_pause_and_the_history(offscreen):
    viewer = offscreen(*SIZE, 0)

    def show(number):
        viewer.show(np.full((24, 50, 3), 20 * number, "u1"))
        return picture(viewer)[5, 5, 0] // 20

    assert [show(number) for number in range(5)] == [0, 1, 2, 3, 4]
    viewer.click(TOOLS["pause"], 14)
    assert show(5) == 4
    left, right = TOOLS["history"]
    for x, number in [(left - 50, 0), ((left + right) / 2, 2), (right, 4)]:
        drag(viewer, (600, 14), (x, 200))
        assert picture(viewer)[5, 5, 0] == 20 * number
    viewer.click(TOOLS["pause"], 14)
    assert show(6) == 6


@pytest.mark.parametrize("remote", [0, lib.TP_VIEWER_REMOTE])
def test_saving(offscreen, runtime, tmp_path, remote):
    viewer = offscreen(*SIZE, lib.TP_VIEWER_SAVES | remote)
    viewer.show(pattern(24, 50))
    choose(viewer, "save", 0), choose(viewer, "save", 1), viewer.pixels()
    events = [(each.type, each.key, each.modifiers) for each in viewer.events() if each.type != lib.TP_EVENT_KEY_UP]
    assert events == [(lib.TP_EVENT_SCREENSHOT, 0, 0)] * bool(remote) + [(KEY_DOWN, ord("S"), lib.TP_MODIFIER_CONTROL)]
    viewer.press("Q")
    assert len(list(tmp_path.glob("*.png"))) == (viewer.wait(0) == lib.TP_CLOSED) == (not remote)


def test_a_hint_keeps_off_the_picture_and_a_viewer_at_rest_has_no_rate(offscreen):
    viewer, values = offscreen(*SIZE, 0), field(24, 50)
    values[3, 4] = 1e5
    viewer.show(values)
    viewer.says("a few outliers set the range; press Shift+R", np.s_[436:454])
    viewer.shows(values, 16, PICTURE)
    viewer.point(400, 445)
    viewer.says("or set scale to robust", np.s_[420:436])
    viewer.point(400, 490)
    assert viewer.next_image() is not None
    eventually(lambda: read(viewer.pixels()[-24:]).endswith("host H: help"), seconds=5)
