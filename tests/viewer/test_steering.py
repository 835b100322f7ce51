"""Cameras, checked by projecting known points; and the events of a pane."""

import math
import time

import numpy as np
import pytest
from binding import Failure, check, lib
from reference import pattern
from steering import CONTROL, LEFT, RIGHT, SHIFT, drag, project
from support import eventually
from window import BUTTON_DOWN, BUTTON_UP, KEY_DOWN, KEY_UP, LEAVE, MOVE, SCROLL

pytestmark = pytest.mark.host
every_way = pytest.mark.parametrize("steered", ["own", "feed", "via"], indirect=True)
WIDTH, HEIGHT, TOP = 800, 384, 52  # of the only pane's picture
POSE = {"position": (1, -4, 2), "target": (1, 0, 2), "fov": 90, "flags": lib.TP_CAMERA_FULL_SIZE}


def position(camera):
    return np.array(camera.c2w)[:3, 3]


def at_rest(job, check=lambda camera: True, **fields):
    """The camera, once it is still and passes the check."""

    def find():
        camera = job.camera("view", **(fields or POSE))
        return not camera.moving and check(camera) and camera

    return eventually(find)


def start(job, viewer):
    job.camera("view", **POSE), job.show("view", pattern(5, 7))
    viewer.until(lambda _: job.camera("view", **POSE).width == WIDTH)


@pytest.mark.parametrize(
    ("up", "eye", "right"),
    [
        ((0, 0, 0), (0, -3, 0), (1, 0, 0)),
        ((0, 2, 0), (0, 0, 3), (1, 0, 0)),
        ((0, -1, 0), (0, 0, -3), (1, 0, 0)),
        ((1, 0, 0), (0, 0, -3), (0, 1, 0)),
    ],
)
def test_the_default_looks_level_at_the_origin(steered, up, eye, right):
    camera = steered[0].camera("view", up=up, width=301, height=203)
    focal, above = 101.5 / math.tan(math.radians(25)), np.sign(up if any(up) else (0, 0, 1))
    assert np.allclose(position(camera), eye) and np.isclose(np.linalg.det(camera.c2w), 1)
    assert np.allclose(
        project(camera, 0.6 * np.array(right) + 0.3 * above), [150.5 + 0.2 * focal, 101.5 - 0.1 * focal, 3]
    )
    assert camera.changed and not camera.moving and not steered[0].camera("view", up=up, width=301, height=203).changed


@every_way
def test_orbit_pan_dolly_and_reset(steered):
    job, viewer = steered
    start(job, viewer)
    assert np.allclose(project(at_rest(job), (2, 0, 3)), [400 + 48, 192 - 48, 4])
    drag(viewer, (300, 200), (301, 201))  # a click
    drag(viewer, (300, 200), (302, 200), (350, 250), (300 + HEIGHT / 2, 200 + HEIGHT / 6))
    assert job.wait(20000)
    camera = at_rest(job, lambda camera: np.allclose(position(camera), (1 - 4 * math.cos(math.pi / 6), 0, 4)))
    assert np.allclose(project(camera, POSE["target"]), [400, 192, 4]) and abs(camera.c2w[2][0]) < 1e-12

    # The target stays under the cursor.
    drag(viewer, (400, 244), (437, 223), button=RIGHT)
    drag(viewer, (400, 244), (410, 244), modifiers=SHIFT)
    camera = at_rest(job, lambda camera: np.allclose(project(camera, POSE["target"]), [447, 171, 4]))
    viewer.send(SCROLL, window_x=400, window_y=244, scroll=2)
    at_rest(job, lambda now: np.allclose(project(now, camera.target), [400, 192, 4 / 1.44]))
    drag(viewer, (400, 100), (400, 5000))
    camera = at_rest(job, lambda now: now.c2w[2][2] < -0.999)
    assert camera.c2w[2][1] < 0, "it went over the top"
    viewer.press("F")
    at_rest(job, lambda camera: np.allclose(position(camera), POSE["position"]))


@pytest.mark.parametrize(
    ("key", "way"),
    [("W", (0, 1, 0)), ("S", (0, -1, 0)), ("A", (-1, 0, 0)), ("D", (1, 0, 0)), (lib.TP_KEY_UP, (0, 0, 1))],
)
def test_keys_fly_for_as_long_as_they_are_held(steered, key, way, tmp_path):
    job, viewer = steered
    start(job, viewer)
    viewer.send(KEY_DOWN, key=(code := key if isinstance(key, int) else ord(key)))
    viewer.until(lambda _: (position(job.camera("view", **POSE)) - POSE["position"]) @ way > 0.5)
    viewer.send(KEY_UP, key=code)
    moved = position(camera := at_rest(job)) - POSE["position"]
    assert np.allclose(moved / np.linalg.norm(moved), way) and np.allclose(camera.target - moved, POSE["target"])
    viewer.pixels()
    assert not job.camera("view", **POSE).changed and not list(tmp_path.glob("*.png"))


def test_an_arrow_turns_it_on_the_spot(steered):
    job, viewer = steered
    start(job, viewer)
    viewer.send(KEY_DOWN, key=lib.TP_KEY_LEFT)
    viewer.until(lambda _: project(job.camera("view", **POSE), POSE["target"])[0] > 420)
    assert np.allclose(position(job.camera("view", **POSE)), POSE["position"])


@pytest.mark.parametrize("steered", ["own", "feed"], indirect=True)
def test_the_job_moves_it_and_the_user_goes_on_from_there(steered):
    job, viewer = steered
    with pytest.raises(Failure, match="declare it before"):
        check(lib.tp_controls_look_at(job.controls, "view", [1, 1, 1], [0, 0, 0]))
    start(job, viewer)
    assert np.allclose(position(job.camera("view", position=(5, 6, 7))), (5, 6, 7))
    with pytest.raises(Failure, match="must differ"):
        check(lib.tp_controls_look_at(job.controls, "view", [1, 1, 1], [1, 1, 1]))
    check(lib.tp_controls_look_at(job.controls, "view", [0, 0, 9], [0, 0, 0]))
    assert np.allclose(project(job.camera("view", **POSE), (3, 3, 0)), [400 + 64, 192 - 64, 9])
    job.checkbox("told")  # the panel appears once the viewer has that pose too
    viewer.until(lambda _: job.camera("view", **POSE).width == 520)
    viewer.send(SCROLL, window_x=400, window_y=244, scroll=1)
    at_rest(job, lambda camera: np.allclose(position(camera), (0, 0, 7.5)))


def test_panes_share_it_and_control_leaves_it_alone(steered):
    job, viewer = steered
    fields = {**POSE, "panes": ["other"]}
    job.camera("view", **fields)
    for name in ("view/rgb", "other", "views"):
        job.show(name, pattern(30, 40))
    viewer.pixels()
    assert (at_rest(job, **fields).width, job.camera("view", **fields).height) == (261, 384)
    before = viewer.pixels()
    drag(viewer, (700, 240), (720, 250))
    drag(viewer, (100, 240), (120, 250), modifiers=CONTROL)
    changed = (viewer.pixels() != before)[TOP : TOP + HEIGHT].any((0, 2))
    assert changed[:261].any() and not changed[261:538].any() and changed[538:].any()
    assert not job.wait(0)
    viewer.press(" ")
    drag(viewer, (400, 240), (420, 250))
    assert not job.wait(0)
    viewer.press(" ")
    drag(viewer, (400, 240), (420, 250))
    assert job.wait(0) and job.camera("view", **fields).moving


@pytest.mark.plain
@pytest.mark.parametrize(("for_pixels", "shrinks"), [(0.3, True), (0, False)])
def test_a_slow_job_gets_fewer_pixels_while_it_moves_and_all_at_rest(steered, for_pixels, shrinks):
    job, viewer = steered
    fields = {**POSE, "flags": 0}
    start(job, viewer)

    def render():
        camera = job.camera("view", **fields)
        time.sleep(for_pixels * camera.width * camera.height / WIDTH / HEIGHT)
        return camera

    for step in range(4):
        check(lib.tp_controls_look_at(job.controls, "view", [1, -5 - step, 2], POSE["target"]))
        full = render()
    assert not job.wait(200), "the time that it waits is no part of a step"
    viewer.send(SCROLL, window_x=400, window_y=244, scroll=0.001)
    moving = job.camera("view", **fields)
    assert moving.moving and (moving.width <= WIDTH / 3) == shrinks and (moving.width == WIDTH) != shrinks
    sizes = np.array([[moving.width, moving.height], [WIDTH, HEIGHT]])
    assert np.allclose(project(moving, (2, 0, 3))[:2] / sizes[0], project(full, (2, 0, 3))[:2] / sizes[1], atol=1e-4)
    assert job.wait(20000), "coming to rest is input too"
    rested = job.camera("view", **fields)
    assert rested.changed and not rested.moving and (rested.width, rested.height) == (WIDTH, HEIGHT)
    viewer.resize(900, 500), viewer.pixels()
    assert job.wait(0) and job.camera("view", **fields).width == 900


def collect(job, last_type):
    found = []
    eventually(lambda: found.extend(job.events("canvas")) or any(event["type"] == last_type for event in found))
    return found


@every_way
def test_a_brush_gets_elements_whatever_the_zoom(steered):
    job, viewer = steered
    job.events("canvas"), job.show("canvas/ink", pattern(24, 50), origin="lower")  # 16 pixels to an element

    def pointed():
        viewer.pixels(), viewer.point(8, TOP + 8)
        return job.events("canvas")

    eventually(pointed)
    before = viewer.pixels()[TOP : TOP + HEIGHT]
    drag(viewer, (16 * 7 + 8, TOP + 16 * 3 + 8), (16 * 40, TOP + 16 * 20), (900, TOP))
    down, inside, outside, up = [event for event in collect(job, BUTTON_UP) if event["window_x"] > 8]
    assert [down[field] for field in ("type", "button", "buttons", "tile")] == [BUTTON_DOWN, LEFT, LEFT, 0]
    assert [(int(each["x"]), int(each["y"])) for each in (down, inside, outside)] == [(7, 20), (40, 3), (56, 23)]
    assert (outside["tile"], up["buttons"], inside["name"]) == (-1, 0, b"canvas/ink")
    viewer.send(SCROLL, window_x=0, window_y=TOP, scroll=3)
    assert collect(job, SCROLL)[-1]["scroll"] == 3 and (viewer.pixels()[TOP : TOP + HEIGHT] == before).all()

    viewer.send(SCROLL, window_x=0, window_y=TOP, scroll=3, modifiers=CONTROL)
    viewer.point(32 * 7 + 8, TOP + 32 * 3 + 8)
    viewer.press("C")
    left, moved, pressed, released = collect(job, KEY_UP)
    assert (left["type"], moved["type"], int(moved["x"]), int(moved["y"])) == (LEAVE, MOVE, 7, 20)
    assert (pressed["type"], pressed["key"], released["key"]) == (KEY_DOWN, ord("C"), ord("C"))
    assert len(np.unique(viewer.pixels()[TOP : TOP + HEIGHT].reshape(-1, 3), axis=0)) <= 256, "C shows one channel"


def test_what_waits_for_a_job_is_bounded_and_keeps_its_presses(steered):
    job, viewer = steered
    job.events("canvas"), job.show("canvas", pattern(24, 50)), viewer.pixels()
    for stroke in range(3):
        drag(viewer, (5, 100 + stroke), *((x / 2, 200) for x in range(1200)))
    events = job.events("canvas")
    assert (
        len(events) < 530 and [each["type"] for each in events if each["type"] != MOVE] == [BUTTON_DOWN, BUTTON_UP] * 3
    )
    assert events[-2]["window_x"] == 599.5
    for _ in range(600):
        viewer.press("Z")
    viewer.press("X")
    assert len(events := job.events("canvas")) == 1024 and events[-1]["key"] == ord("X")


@pytest.mark.parametrize("ending", ["released", "destroyed"])
def test_each_press_gets_its_release_in_its_own_pane(steered, offscreen, ending):
    job, first = steered
    for name in "pq":
        job.events(name), job.show(name, pattern(30, 40))
    viewer = offscreen(800, 500, 0, share=first)
    viewer.point(200, 240), viewer.send(KEY_DOWN, key=ord("X"))
    viewer.point(600, 240), viewer.press("Z", " ", " ")
    viewer.send(BUTTON_DOWN, button=RIGHT, window_x=600, window_y=240)
    if ending == "destroyed":
        viewer.__exit__()
    else:
        viewer.send(KEY_UP, key=ord("X")), viewer.send(BUTTON_UP, button=RIGHT, window_x=200, window_y=240)
    p, q = ([(each["type"], each["key"]) for each in job.events(name) if each["type"] < MOVE] for name in "pq")
    assert p == [(KEY_DOWN, ord("X")), (KEY_UP, ord("X"))]
    assert [kind for kind, _ in q] == [KEY_DOWN, KEY_UP] * 2 + [BUTTON_DOWN, BUTTON_UP]


def test_a_cameras_keys_do_not_reach_another_panes_job(steered):
    job, viewer = steered
    job.camera("a"), job.show("a", pattern(30, 40)), job.events("canvas"), job.show("canvas", pattern(30, 40))

    def has_arrived():
        viewer.pixels(), viewer.point(600, 240)
        return job.events("canvas")

    eventually(has_arrived)
    viewer.point(200, 240), viewer.press("W", "F", "X")
    assert [each["key"] for each in collect(job, KEY_UP) if each["key"]] == [ord("X")] * 2
