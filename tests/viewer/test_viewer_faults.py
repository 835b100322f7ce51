"""A bad frame or a failed allocation costs that frame, and the viewer goes on."""

import os

import numpy as np
import pytest
from binding import ROUTES, Failure, Mirror, Publisher, Tensor, check, lib
from reference import pattern
from support import eventually
from window import BELOW, HEADER, field

pytestmark = pytest.mark.vulkan

PICTURE, BANNER = np.s_[HEADER:-BELOW], np.s_[HEADER : HEADER + 17]


@pytest.fixture
def fill():
    """Makes a viewer's painting device refuse all allocations, or with None lets it allocate again."""
    yield lib.probe_fill_painter
    lib.probe_fill_painter(None)


def test_a_bad_frame_names_its_cause_in_the_pane_until_the_next(offscreen):
    view = offscreen(900, 200 + HEADER + BELOW, 0)
    view.show(values := field(200, 900))
    with Mirror(values) as mirror, pytest.raises(Failure, match="is empty"):
        view.show_tensor(Tensor(mirror.tensor.data, 12, mirror.tensor.device, -1, 2, (0, 64), (64, 1)))
    view.says("frame dropped: the tensor is empty", BANNER)
    view.shows(values[50:], area=np.s_[HEADER + 50 : -BELOW], vmin=values.min(), vmax=values.max())
    view.show(values := field(200, 900, 1))
    view.shows(values, area=PICTURE)


def test_a_feed_may_be_wider_than_any_image(offscreen, runtime):
    view = offscreen(900, 200 + HEADER + BELOW, 0)
    view.watch(os.getpid())
    with Publisher() as job:
        for seed in range(2):
            job.publish(b"x", (values := field(200, 900, seed))[:1].repeat(50, 1), cuda=False)
            view.shows(values[:1].repeat(200, 0), area=PICTURE)
            job.publish(b"x", values, cuda=False)
            view.shows(values, area=PICTURE)


@pytest.mark.host
def test_no_memory_for_a_frame(offscreen, fill):
    view = offscreen(900, 200 + HEADER + BELOW, 0)
    view.show(values := field(200, 900))
    view.shows(values, area=PICTURE)
    fill(view)
    with pytest.raises(Failure, match="OUT_OF_DEVICE_MEMORY|no memory|out of memory"):
        view.show(field(1000, 1000))
    view.says("frame dropped: ", BANNER)
    fill(None)
    view.show(values := field(200, 900, 1))
    view.shows(values, area=PICTURE)


@pytest.mark.host
def test_no_memory_to_draw_a_larger_window(window, fill, capfd):
    view = window(64, 48)
    view.show(codes := pattern(48, 64))
    view.shows(codes)
    fill(view)
    view.do("windowsize", view.id, 640, 480)
    eventually(lambda: "a frame was dropped" in capfd.readouterr().err, view.wait)
    with pytest.raises(Failure, match="memory|MEMORY"):
        view.capture(999, 999)
    fill(None)
    view.shows(codes, 10)


@pytest.mark.threads
def test_the_screens_device_takes_over_from_a_painter_that_is_short_of_memory(window, fill):
    view = window(64, 48, route="relay")
    view.show(codes := pattern(48, 64))
    view.shows(codes)
    assert b"paints, and" in view.info().reason
    fill(view)
    view.do("windowsize", view.id, 640, 480)
    view.shows(codes, 10)
    fill(None)
    view.show(codes := pattern(48, 64, seed=1))
    view.shows(codes, 10)
    assert ROUTES[view.info().route] == "relay" and view.info().reason.endswith(b"draws")


@pytest.mark.host
def test_an_open_frame_can_be_ended_after_other_panes_have_filled_the_window(offscreen):
    view = offscreen(640, 480)
    shape = Tensor(None, 12, 1, -1, 2, (30, 50))
    (frame,) = lib.tp_viewer_begin.outputs(view, shape, None, None)
    for number in range(511):
        view.show(field(3, 5), b"%d" % number)
    with pytest.raises(Failure, match="at most 512 panes"):
        view.show(field(3, 5), b"one more")
    check(lib.tp_frame_end(frame))
    assert lib.tp_viewer_wait_frame(view, 20000) == 0 and view.info().shown == 512
