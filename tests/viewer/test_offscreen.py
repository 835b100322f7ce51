"""Viewers with no window and no display: their images, their events, and the panes that they share."""

import concurrent.futures
import os
import time

import numpy as np
import pytest
from binding import ROUTES, Failure, Publisher, Viewer, check, lib
from reading import read
from reference import assert_picture, pattern
from support import CUDA, eventually
from window import BARE, BUTTON_DOWN, BUTTON_UP, DROP, KEY_DOWN, MOVE, NO_VSYNC, OFFSCREEN, SCROLL, field

pytestmark = [pytest.mark.quick, pytest.mark.vulkan]


@pytest.mark.parametrize(("route", "paint"), [("auto", "auto"), ("relay", "auto"), ("auto", "screen")])
def test_an_image_comes_once_for_each_change(offscreen, monkeypatch, route, paint):
    monkeypatch.setenv("TENSORPANE_PAINT", paint)
    view = offscreen(403, 331, route=route)
    for seed in range(3):
        view.show(codes := pattern(331, 403, seed=seed))
        assert lib.tp_viewer_wait_frame(view, 20000) == 0
        assert (view.next_image()[..., :3] == codes).all()
        assert view.next_image(50) is None
    relayed = route == "relay" or (CUDA and paint == "screen")
    assert ROUTES[view.info().route] == ("relay" if relayed else "direct" if CUDA else "host")
    assert (view.info().shown, view.info().drawn) == (3, 3)
    view.resize(2 * 403, 2 * 331)
    assert (view.next_image()[..., :3] == codes.repeat(2, 0).repeat(2, 1)).all()


@pytest.mark.parametrize("size", [(1, 1), (4099, 3), (2, 5001)])
def test_any_size(offscreen, size):
    view = offscreen(*size)
    view.show(codes := pattern(*size[::-1]), layout="hwc")
    assert (view.pixels() == codes).all()


@pytest.mark.host
@pytest.mark.threads
def test_events_steer_it_and_come_back_in_the_tensors_terms(offscreen):
    view, values = offscreen(120, 80), field(40, 60)
    view.show(values, b"noise")
    view.shows(values, 2)
    view.send(SCROLL, scroll=3)
    view.shows(values[:20, :30], 4, vmin=values.min(), vmax=values.max())
    view.send(BUTTON_DOWN, button=1, window_x=50, window_y=30)
    view.send(MOVE, window_x=10, window_y=18)
    view.send(BUTTON_UP, button=1, window_x=10, window_y=18)
    view.press("M")
    view.shows(values[3:23, 10:40], 4, vmin=values.min(), vmax=values.max(), cmap="magma")
    view.send(DROP, path=b"a file")
    seen = [(e.type, e.buttons, int(e.x), int(e.y), e.name, e.path) for e in view.events()]
    assert seen[1] == (BUTTON_DOWN, 1, 12, 7, b"noise", None) and seen[-1] == (DROP, 0, 12, 7, b"noise", b"a file")
    view.press("Q")
    assert view.wait(20000) == 1 and view.next_image() is None and not lib.tp_viewer_wanted(view)


def test_an_event_acts_on_the_frames_shown_before_it(offscreen):
    view, values = offscreen(120, 80), field(40, 60)
    view.show(values)
    view.send(SCROLL, scroll=3)
    assert_picture(view.pixels()[::4, ::4], values[:20, :30], vmin=values.min(), vmax=values.max())
    view.show(-values)
    view.press("F", " ")
    view.show(values)
    assert lib.tp_viewer_wait_frame(view, 20000) == 0
    assert_picture(view.pixels()[::2, ::2], -values)


@pytest.mark.host
def test_text_is_up_to_date_and_follows_the_scale(offscreen):
    view = offscreen(800, 300, 0)
    for number in range(3):
        view.show(np.full((1, 1), number + 0.5, "f4"))
        view.send(MOVE, window_x=400, window_y=130)
        assert lib.tp_viewer_wait_frame(view, 20000) == 0
        assert f"[0, 0] = {number}.5" in read(view.next_image()[-24:, :, :3])
    view.resize(800, 400, 2)
    assert "[1, 1] f32 hw" in read(view.next_image()[:48, :, :3], 26)


@pytest.mark.host
@pytest.mark.threads
def test_a_waiting_call_gets_what_other_threads_do(offscreen):
    view = offscreen(60, 40)
    view.show(values := field(40, 60))
    assert lib.tp_viewer_wait_frame(view, 20000) == 0 and view.next_image() is not None
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for change, expected in [(lambda: view.press("M"), values), (lambda: view.show(-values), -values)]:
            image = pool.submit(view.next_image)
            time.sleep(0.1)
            assert not image.done()
            change()
            assert_picture(image.result(), expected, cmap="magma")


@pytest.mark.threads
def test_views_share_panes_and_keep_their_own_look(offscreen):
    first = offscreen(60, 40)
    first.show(old := field(40, 60))
    second, third = offscreen(120, 80, share=first), offscreen(60, 40, share=first)
    second.press("M")
    second.shows(old, 2, cmap="magma")
    third.shows(old)
    third.press(" ")
    for seed in range(1, 20):
        second.show(new := field(40, 60, seed))
        first.shows(new)
    third.shows(old)
    first.__exit__()
    second.shows(new, 2, cmap="magma")
    third.press(" ")
    third.shows(new)


@pytest.mark.host
def test_sharing_adds_no_thread_and_has_a_limit(offscreen):
    first = offscreen(8, 6)
    first.show(codes := pattern(6, 8))
    first.shows(codes)
    threads = len(os.listdir("/proc/self/task"))
    for _ in range(63):
        assert (offscreen(8, 6, share=first).pixels() == codes).all()
    assert len(os.listdir("/proc/self/task")) <= threads
    with pytest.raises(Failure, match="at most 64 viewers"):
        offscreen(8, 6, share=first)


@pytest.mark.threads
def test_it_watches_feeds_and_asks_for_frames_only_while_someone_waits(offscreen, runtime):
    view = offscreen(203, 101)
    other = offscreen(406, 202, share=view)
    with Publisher() as job:
        job.publish(b"x", codes := pattern(101, 203))
        view.watch(os.getpid())
        view.shows(codes)
        other.shows(codes, 2)
        eventually(lambda: job.wanted(b"x"))
        job.publish(b"x", pattern(101, 203, seed=1))
        time.sleep(0.3)
        assert not job.wanted(b"x")
        job.publish(b"x", codes := pattern(101, 203, seed=2))
        eventually(lambda: bool((view.next_image()[..., :3] == codes).all()))
        assert ROUTES[view.info().route] == ("direct" if CUDA else "host")
    with pytest.raises(Failure, match="cannot be shown tensors as well"):
        other.show(codes)


@pytest.mark.host
def test_images_keep_to_sixty_a_second(offscreen):
    view, began = offscreen(8, 6), time.monotonic()
    for seed in range(30):
        view.show(field(6, 8, seed))
        assert view.next_image() is not None
    assert time.monotonic() - began > 28 / 61


@pytest.mark.plain
@pytest.mark.host
def test_nothing_is_painted_while_nobody_waits(offscreen):
    view = offscreen(1920, 1080, NO_VSYNC)
    view.show(field(4, 4))
    view.next_image()
    before = time.process_time()
    for seed in range(20):
        view.show(field(4, 4, seed))
        view.send(MOVE, window_x=seed)
        time.sleep(0.05)
    assert time.process_time() - before < 0.1 and view.info().drawn == 1


@pytest.mark.host
def test_bad_input_gets_a_sentence(offscreen, window, monkeypatch):
    view, real = offscreen(64, 48), window(64, 48)
    cases = {
        "no tp_event_type": lambda: view.send(9),
        "not finite": lambda: view.send(MOVE, window_x=float("nan")),
        "must be TP_BUTTON_LEFT": lambda: view.send(BUTTON_DOWN, button=3),
        "upper case": lambda: view.send(KEY_DOWN, key=ord("q")),
        "has no path": lambda: view.send(DROP),
        "would be empty": lambda: view.resize(0, 4),
        "limit is 16384": lambda: view.resize(4, 16385),
        "scale is nan": lambda: view.resize(4, 4, float("nan")),
        "room for 9": lambda: check(lib.tp_viewer_next_image(view, 0, np.zeros(9, "u1"), 9)),
        "only an offscreen viewer can be resized": lambda: real.resize(4, 4),
        "go to the screen": real.next_image,
        "cannot become offscreen": lambda: check(lib.tp_viewer_set_flags(real, OFFSCREEN)),
        "only offscreen viewers can share": lambda: offscreen(4, 4, share=real),
        "both must be offscreen": lambda: Viewer("", (4, 4), BARE, share=view),
        "leave route at 0": lambda: offscreen(4, 4, route="relay", share=view),
    }
    for words, case in cases.items():
        with pytest.raises(Failure, match=words):
            case()
    monkeypatch.setenv("TENSORPANE_PAINT", "gpu")
    with pytest.raises(Failure, match='TENSORPANE_PAINT is "gpu"; it must be auto or screen'):
        offscreen(4, 4)
    view.show(field(48, 64))
    view.shows(field(48, 64))
