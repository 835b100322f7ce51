"""Widgets, worked by the mouse and the keys."""

import concurrent.futures
import math
import os
import time

import numpy as np
import pytest
from binding import Failure, Publisher, lib
from machines import Machine
from reference import pattern
from steering import FIELD, INTEGER, LOG, PANEL, SIZE, TRACK, Job, drag, has_row, item, row, row_text
from support import eventually
from window import ENTER, ESCAPE, GROUND, NO_NAVIGATION, SCROLL

pytestmark = pytest.mark.host
every_way = pytest.mark.parametrize("steered", ["own", "feed", "via"], indirect=True)


def along(fraction):
    return TRACK[0] + fraction * (TRACK[1] - TRACK[0])


@every_way
def test_each_widget_reaches_the_job(steered):
    job, viewer = steered

    def values():
        return [
            job.slider("size", -1, 3, 0.25),
            job.slider("count", 1, 9, 2, INTEGER),
            job.checkbox("grid", True),
            job.choice("mode", ["rgb", "depth", "normals"], 1),
            job.slider("optim/rate", 1e-6, 1, 1e-2, LOG),
        ]

    assert values() == [0.25, 2, True, "depth", 1e-2] and not job.wait(0)
    has_row(viewer, 5, "rate")
    assert row_text(viewer.pixels(), 4).startswith("optim")
    drag(viewer, (600, row(0)), (650, row(3)), (along(0.75), 400))
    viewer.click(along(0.74), row(1))
    viewer.click(600, row(2))
    viewer.click(FIELD, row(3))
    viewer.click(FIELD, item(2, row(3)))
    viewer.click(along(0.5), row(5))
    assert job.wait(20000)
    eventually(lambda: values() == [2, 7, False, "normals", 1e-3])
    assert not job.wait(30)
    viewer.until(lambda pixels: row_text(pixels, 5, np.s_[716:792]) == "0.001")
    drag(viewer, (600, row(0)), (5000, 0))
    drag(viewer, (600, row(5)), (-5000, 0))
    eventually(lambda: values()[::4] == [3, 1e-6])


@every_way
def test_no_press_is_lost_or_doubled(steered):
    job, viewer = steered
    assert not job.button("go") and not job.checkbox("last")
    viewer.until(lambda pixels: "last" in row_text(pixels, 1, np.s_[548:712]))
    for _ in range(300):
        viewer.click(600, row(0))
    drag(viewer, (600, row(0)), (300, 300))  # let go elsewhere, which is no press
    viewer.click(600, row(1))
    eventually(lambda: job.checkbox("last"))
    assert job.button("go") and job.wait(0)
    assert sum(job.button("go") for _ in range(400)) == 299 and not job.wait(0)


def test_a_typed_value_is_exact_or_refused_and_takes_the_keys(steered):
    job, viewer = steered
    job.show("", pattern(5, 7))
    job.slider("rate", 1e-6, 1, 1e-2, LOG), job.slider("seed", 0, 2**53, 0, INTEGER)
    before = viewer.pixels()[:, :PANEL][:-24]
    viewer.click(FIELD, row(0))
    viewer.press(*"1,239", lib.TP_KEY_BACKSPACE, *"Q4E-5", ENTER)
    viewer.click(FIELD, row(1))
    viewer.press(*"1.5", ENTER)
    viewer.says('takes whole numbers from 0 to 9007199254740992, and not "1.5"')
    viewer.press(ESCAPE)
    viewer.click(FIELD, row(1))
    viewer.press(*"1,000", ENTER)
    viewer.says("the comma in 1,000 may mark thousands")
    viewer.press(ESCAPE)
    viewer.click(FIELD, row(1))
    viewer.press(*"9007199254740991")
    viewer.click(600, 400)
    assert job.slider("rate", 1e-6, 1, 1e-2, LOG) == 1.234e-5 and job.slider("seed", 0, 2**53, 0, INTEGER) == 2**53 - 1
    assert (viewer.pixels()[:, :PANEL][:-24] == before).all() and viewer.wait(0) == lib.TP_OK
    assert not [event for event in viewer.events() if event.type == lib.TP_EVENT_KEY_DOWN]


@pytest.mark.parametrize("steered", ["own", "feed"], indirect=True)
def test_a_declaration_may_change(steered):
    job, viewer = steered
    assert [job.slider("at", 0, 10, initial) for initial in (3, 4, 11)] == [3, 4, 10]
    job.choice("file", ["a", "b", "c"])
    has_row(viewer, 1, "file")
    viewer.click(along(0.8), row(0))
    viewer.click(FIELD, row(1))
    viewer.click(FIELD, item(1, row(1)))
    eventually(lambda: job.choice("file", ["a", "b", "c"]) == "b")
    assert [job.slider("at", 0, high, 1) for high in (10, 6.5, 10)] == [8, 6.5, 6.5]
    assert (
        job.slider("at", 0, math.nan, 1) == job.slider("at", 5, 4, 1) == 6.5 and job.slider("at", 0, 9, 1, INTEGER) == 7
    )
    assert job.choice("file", ["z", "c", "a", "b"]) == "b" and job.choice("file", ["z", "c"], 1) == "c"
    assert job.choice("file", ["z", "b"]) == "z" and job.checkbox("at") is False
    assert job.slider("at", 0, 9, 1, INTEGER) == 7, "the checkbox of that name is another widget"
    job.remove("at")
    has_row(viewer, 0, "file")
    job.remove(None)
    viewer.until(lambda pixels: (pixels[40:460, PANEL + 50 :] == GROUND).all())


def test_bad_declarations_are_named(steered):
    job, _ = steered
    for words, mistake in [
        ("the lower one first", lambda: job.slider("x", 2, 1, 1)),
        ("must be within", lambda: job.slider("x", 0, math.inf, 1)),
        ("its default is nan", lambda: job.slider("x", 0, 1, math.nan)),
        ("above 0", lambda: job.slider("x", 0, 1, 1, LOG)),
        ("must be whole", lambda: job.slider("x", 0, 1.5, 1, INTEGER)),
        ("unknown bits", lambda: job.slider("x", 0, 1, 1, 4)),
        ("1 to 127 bytes", lambda: job.checkbox("")),
        ("1 to 127 bytes", lambda: job.button("x" * 128)),
        ("name is NULL", lambda: job.button(None)),
        ("no choices", lambda: job.choice("x", [])),
        ("not among its choices", lambda: job.choice("x", ["a", "b"], 2)),
        ("over 65536 bytes", lambda: job.choice("x", ["a" * 99] * 656)),
        ("field of view is 180", lambda: job.camera("x", fov=180)),
        ("must be finite", lambda: job.camera("x", position=(0, math.nan, 1))),
        ("up axis", lambda: job.camera("x", up=(0, math.inf, 1))),
        ("16384 a side", lambda: job.camera("x", width=16385)),
        ("at most 512 controls", lambda: [job.checkbox(f"{number}") for number in range(513)]),
    ]:
        with pytest.raises(Failure, match=words):
            mistake()
    job.remove("7")
    assert job.checkbox("room again", True)


def test_long_lists_scroll_and_the_panel_folds(steered):
    job, viewer = steered
    names = [f"class {number}" for number in range(1000)]
    job.show("", np.full((10, 40, 3), 200, "u1"))
    job.choice("label", names, 500)
    for number in range(200):
        job.slider(f"s{number}", 0, 1, 0)
    viewer.click(FIELD, row(0))
    viewer.send(SCROLL, window_x=FIELD, window_y=200, scroll=-2)
    viewer.click(FIELD, 16 + 11)  # the menu is as high as the window allows, and began five before the choice
    assert job.choice("label", names, 500) == "class 501"
    viewer.send(SCROLL, window_x=600, window_y=200, scroll=-1)
    has_row(viewer, 0, "s2")
    drag(viewer, (795, 100), (795, 600))
    has_row(viewer, 15, "s199")
    for number in range(3, 200):
        job.remove(f"s{number}")
    has_row(viewer, 0, "label")

    assert (viewer.pixels()[250, 700] == GROUND).all()
    viewer.click(700, 40)
    assert (viewer.pixels()[250, 770] == 200).all()
    viewer.press("P")
    has_row(viewer, 0, "label")


def test_a_viewer_that_is_view_only_changes_nothing(publisher, offscreen):
    job = Job(publisher)
    job.slider("size", 0, 1, 0.5), job.camera("view"), job.events("view"), job.show("view", pattern(5, 7))
    viewer, plain = offscreen(*SIZE, lib.TP_VIEWER_VIEW_ONLY), offscreen(*SIZE, NO_NAVIGATION)
    viewer.watch(os.getpid())
    has_row(viewer, 0, "size")
    viewer.says("view only", np.s_[30:50, PANEL + 4 : 780])
    viewer.click(TRACK[1], row(0)), viewer.click(FIELD, row(0)), viewer.press("1", ENTER, "W")
    drag(viewer, (200, 200), (300, 300))
    assert not job.wait(300) and not job.camera("view").changed
    plain.watch(os.getpid())  # which has no toolbar, and still steers
    plain.until(lambda pixels: row_text(pixels[np.r_[:28, :472]], 0).startswith("size"))
    plain.click(TRACK[1], row(0) - 28)
    eventually(lambda: job.slider("size", 0, 1, 0.5) == 1)


def test_watchers_agree_and_names_choose_whose_controls_appear(publisher, offscreen):
    job = Job(publisher)
    job.slider("size", 0, 1, 0.5)
    one, other, named = (offscreen(*SIZE, 0) for _ in range(3))
    one.watch(os.getpid()), other.watch(os.getpid()), named.watch(os.getpid(), "view")
    has_row(one, 0, "size")
    one.click(along(0.2), row(0))
    other.until(lambda pixels: row_text(pixels, 0, np.s_[716:792]) == "0.2")
    assert (named.pixels()[40:460, PANEL + 50 :] == GROUND).all()
    job.show("view", pattern(5, 7))
    has_row(named, 0, "size")


@pytest.mark.parametrize("ranks", ["01", "00"])
def test_ranks_share_a_widget_and_two_runs_do_not(ranks, runtime, offscreen, monkeypatch):
    def start(rank):
        monkeypatch.setenv("RANK", rank)
        return Publisher()

    with start(ranks[0]) as first, start(ranks[1]) as second:
        jobs = Job(first), Job(second)
        for job in jobs:
            job.slider("rate", 0, 1, 0), job.camera("view"), job.show("view", pattern(5, 7))
        (viewer := offscreen(*SIZE, 0)).watch(os.getpid())
        viewer.until(lambda _: all(job.camera("view").width != 640 for job in jobs))
        has_row(viewer, 0, "rate" if ranks == "01" else "pid")
        viewer.click(TRACK[1], row(ranks == "00"))
        expected = [1, 1] if ranks == "01" else [0, 1]
        eventually(lambda: sorted(job.slider("rate", 0, 1, 0) for job in jobs) == expected)
        time.sleep(0.1)
        assert sorted(job.slider("rate", 0, 1, 0) for job in jobs) == expected


def test_a_job_that_ends_takes_its_controls_along(runtime, offscreen, tmp_path):
    (viewer := offscreen(*SIZE, 0)).watch(os.getpid())
    with Publisher() as publisher:
        Job(publisher).choice("mode", ["a", "b"])
        has_row(viewer, 0, "mode")
        viewer.click(FIELD, row(0))
    viewer.until(lambda pixels: (pixels[40:460, PANEL + 50 :] == GROUND).all())
    viewer.click(FIELD, item(1, row(0)))
    with Machine(tmp_path, "off").publisher(TENSORPANE_DISABLE="1") as disabled:
        assert Job(disabled).slider("size", 0, 1, 0.5) == 0.5 and not Job(disabled).wait(1)


@pytest.mark.threads
@pytest.mark.parametrize("steered", ["own", "feed"], indirect=True)
def test_a_job_reads_and_redeclares_while_the_user_drags(steered):
    job, viewer = steered

    def run_job():
        presses = steps = 0
        while not job.checkbox("done"):
            steps += 1
            assert 0 <= job.slider("size", 0, 1 + steps % 3, 0) <= 3
            job.camera("view"), job.events("view"), job.choice("mode", ["a", f"{steps}"])
            presses += job.button("go")
            time.sleep(0.001)
        return presses + sum(job.button("go") for _ in range(30))

    job.checkbox("done"), job.slider("size", 0, 1, 0), job.button("go"), job.show("view", pattern(5, 7))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(run_job)
        try:
            has_row(viewer, 3, "mode")
            for number in range(20):
                drag(viewer, (600, row(1)), *((x, 100) for x in range(540, 700, 20)))
                drag(viewer, (200, 200), (200 + number, 230))
                viewer.click(600, row(2))
        finally:
            viewer.click(600, row(0))
        assert running.result() == 20


def test_viewers_that_share_panes_agree(steered, offscreen):
    job, viewer = steered
    job.checkbox("box")
    other = offscreen(*SIZE, 0, share=viewer)
    before = other.next_image()
    viewer.click(600, row(0))
    assert (other.next_image(5000) != before).any()


def test_a_removal_reaches_a_viewer_that_chooses_by_name(publisher, offscreen):
    (job := Job(publisher)).slider("rate", 0, 1, 0)
    (viewer := offscreen(*SIZE, 0)).watch(os.getpid(), "rate")
    has_row(viewer, 0, "rate")
    job.remove("rate"), job.slider("other", 0, 1, 0)
    viewer.until(lambda pixels: (pixels[40:460, PANEL + 50 :] == GROUND).all())
