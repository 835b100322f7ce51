"""example-imgui, driven by a script offscreen and by xdotool in a window, against NumPy and matplotlib."""

import re
from dataclasses import dataclass

import matplotlib
import numpy as np
import pytest
from reference import render
from support import BUILD, CUDA, ROOT, call, eventually, finish, only_drivers, run, start

PROGRAM = BUILD / "bin" / "example-imgui"
pytestmark = [pytest.mark.plain, pytest.mark.skipif(not PROGRAM.exists(), reason="CMake did not find Dear ImGui")]

WIDTH, HEIGHT = 703, 277
RIPPLES, PLAID = 0, WIDTH // 2  # the windows' left edges, and their width
BOXES = [(23, 18, 47, 42), (74, 49, 106, 81)]

# Where ImGui's default style and font put things, from a window's corner.
PADDING, FIRST_ROW, SECOND_ROW, HISTOGRAM, PICTURE = 8, 36, 59, slice(73, 121), 125
COLORMAP, SLOPE, FIT, NO_BOXES, CHANNEL, PAUSE, LOW, HIGH = 50, 125, 196, 228, 260, 315, 120, 320
BACKGROUND, HOVERED = (14, 14, 14), (57, 124, 204)
SETTLE = 5  # frames, for a readback to arrive and a new popup to be measured


def ripples(step):
    y, x = np.mgrid[:95, :127]
    return np.sin(np.hypot(x - 35, y - 30) / 3 - step / 10) + np.sin(np.hypot(x - 90, y - 65) / 5 - step / 10)


def plaid(step):
    y, x = np.mgrid[:75, :101]
    return (np.stack([x * x // 40, 3 * y + x // 4, (x ^ y) * 2 + step], -1) % 256).astype("u1")


def menu_item(index):
    return 60 + 17 * index


@dataclass
class View:
    """Where a picture lies on the screen. Vectors are (x, y)."""

    corner: np.ndarray  # of the area
    size: np.ndarray
    origin: np.ndarray  # of the picture
    zoom: float

    @classmethod
    def fit(cls, left, array, window=(PLAID, HEIGHT)):
        corner, size = np.array([left + PADDING, PICTURE]), np.subtract(window, (2 * PADDING, PICTURE + PADDING))
        shape = np.array(array.shape[1::-1])
        zoom = (size / shape).min()
        return cls(corner, size, corner + (size - shape * zoom).clip(0) // 2, zoom)

    def turn_wheel(self, at, notches):
        self.origin = at + (self.origin - at) * 1.25**notches
        self.zoom *= 1.25**notches

    def element(self, at):
        """Its row and column."""
        return tuple(int(part) for part in (np.add(at, 0.5) - self.origin)[::-1] // self.zoom)

    def differences(self, screen, *candidates):
        """Which pixels of the screen match none of the pictures. One on the border of two elements may take either."""
        area = tuple(slice(first, first + length) for first, length in zip(self.corner, self.size, strict=True))[::-1]
        y, x = np.mgrid[area] + 0.5
        wrong = np.zeros(screen.shape[:2], bool)
        wrong[area] = True
        for picture in candidates:
            padded = np.full((picture.shape[0] + 2, picture.shape[1] + 2, 3), BACKGROUND)
            padded[1:-1, 1:-1] = picture[..., :3]
            for down, right in np.ndindex(2, 2):
                rows = np.floor((y - self.origin[1]) / self.zoom + (down - 0.5) / 1000).clip(-1, picture.shape[0])
                columns = np.floor((x - self.origin[0]) / self.zoom + (right - 0.5) / 1000).clip(-1, picture.shape[1])
                wrong[area] &= np.abs(screen[area] - padded[rows.astype(int) + 1, columns.astype(int) + 1]).max(-1) > 1
        wrong[area[0].stop - 8 :, area[1].stop - 8 :] = False  # the window's grip
        return wrong


def renderings(array, slack=2e-6, **options):
    return [render(array, slack=each, **options) for each in (0, -slack, slack)]


def assert_only_a_tooltip(wrong, screen, cursor):
    """A dark rectangle of one line beside the cursor, with white text."""
    assert wrong.any(), "there is no tooltip"
    (top, left), (bottom, right) = np.argwhere(wrong).min(0), np.argwhere(wrong).max(0)
    assert abs(top - cursor[1]) < 30 and bottom - top < 32 and 0 < left - cursor[0] < 40 and 80 < right - left < 260
    inside = screen[top:bottom, left:right]
    assert np.median(inside) < 40 and (inside > 240).all(-1).sum() > 80


def assert_histogram(screen, left, channels, low, high, of=1):
    """Compares the height of each bar, at its middle, for the first channels of so many."""
    step = (PLAID - 2 * PADDING) / (64 * of)
    bars = (np.abs(screen[HISTOGRAM] - BACKGROUND) > 1).any(-1).sum(0)
    heights = bars[(left + PADDING + step * (np.arange(64 * len(channels)) + 0.5)).astype(int)]
    counts = [np.histogram(values.clip(low, high), 64, (low, high))[0] for values in channels]
    assert np.abs(heights - np.concatenate([48 * each / each.max() for each in counts])).max() < 1


class Script:
    """The mouse, frame by frame."""

    def __init__(self):
        self.frames = []
        self.move(0, 0, frames=2)

    def move(self, x, y, button=0, wheel=0, frames=1):
        self.frames += [f"{x} {y} {button} {wheel}\n"] * frames

    def drag(self, begin, end):
        for at, button in [(begin, 1), (end, 1), (end, 0)]:
            self.move(*at, button)

    def click(self, x, y):
        self.move(x, y, button=1)
        self.move(x, y)

    def choose(self, x, index):
        self.click(x, FIRST_ROW)
        self.move(x, menu_item(index))
        self.click(x, menu_item(index))

    def turn_wheel(self, at, notches):
        self.move(*at, wheel=notches)

    def play(self, folder):
        """The last frame's pixels and text, and the tensor of heights."""
        (folder / "script").write_text("".join(self.frames))
        flags = ["--offscreen", "--size", f"{WIDTH}x{HEIGHT}", "--frames", len(self.frames), "--out", folder]
        done = run("example-imgui", "--cuda" if CUDA else "--cpu", "--script", folder / "script", *flags)
        return np.load(folder / "screen.npy").astype(int), done.stdout, np.load(folder / "heights.npy")


@pytest.mark.host
def test_the_tensorpane_code_is_one_file_of_under_100_lines():
    texts = {path.name: path.read_text() for path in (ROOT / "examples" / "imgui").iterdir()}
    assert [name for name, text in texts.items() if re.search(r"\btp_\w+\(", text)] == ["panes.c"]
    assert len(texts["panes.c"].splitlines()) < 100


@pytest.mark.host
def test_no_other_library_comes_from_imguis_folder():
    loaded = re.findall(r"=> (/\S+)", call("ldd", PROGRAM))
    assert [path for path in loaded if "/imgui/lib/" in path and "libimgui" not in path] == []


def test_both_tensors_are_live_with_their_boxes_and_labels(tmp_path):
    script, cursor = Script(), (PLAID + 101, 171)
    script.move(*cursor, frames=SETTLE)
    screen, text, heights = script.play(tmp_path)
    step = len(script.frames) - 1
    assert np.allclose(heights, ripples(step), atol=1e-4)

    view = View.fit(PLAID, plaid(step))
    assert_only_a_tooltip(view.differences(screen, plaid(step)), screen, cursor)
    assert_histogram(screen, PLAID, [plaid(0)[..., 0], plaid(0)[..., 1]], 0, 255, of=3)  # blue's is a step or two old
    row, column = view.element(cursor)
    recent = [", ".join(map(str, plaid(step - age)[row, column])) for age in range(3)]
    assert re.search(rf"\[{row}, {column}, :\] = ({'|'.join(recent)}), 255\b", text), text

    view = View.fit(RIPPLES, heights)
    wrong = view.differences(screen, *renderings(heights))
    for box, label in zip(BOXES, ["pebble", "stone"], strict=True):
        (left, top), (right, bottom) = (view.origin + np.reshape(box, (2, 2)) * view.zoom).astype(int)
        tag = screen[top + 2 : top + 12, left + 2 : left + 7 * len(label) + 3]
        assert (tag == 0).all(-1).mean() > 0.5 and (tag > 200).all(-1).sum() > 5 * len(label)
        wrong[top - 1 : top + 15, left - 1 : left + 7 * len(label) + 6] = False
        for x, y in [(left, bottom - 9), (right, bottom - 9), (right - 9, bottom)]:
            assert wrong[y - 2 : y + 3, x - 2 : x + 3].sum() == 10  # two pixels wide
        inside = wrong[top + 4 : bottom - 3, left + 4 : right - 3].copy()
        wrong[top - 2 : bottom + 3, left - 2 : right + 3] = False
        assert not inside.any()
    assert not wrong.any()


@pytest.mark.host
def test_the_menus_the_sliders_zoom_pan_and_the_tooltip(tmp_path):
    script = Script()
    script.click(PAUSE, FIRST_ROW)
    step = len(script.frames) - 1
    script.click(NO_BOXES, FIRST_ROW)
    script.choose(COLORMAP, 1)
    script.drag((LOW, SECOND_ROW), (LOW + 9, SECOND_ROW))
    script.drag((HIGH, SECOND_ROW), (HIGH - 11, SECOND_ROW))
    left, right = View.fit(RIPPLES, ripples(0)), View.fit(PLAID, plaid(0))
    for view, at, notches in [(left, (201, 167), 3), (left, (95, 233), 2), (right, (PLAID + 77, 241), -1)]:
        script.turn_wheel(at, notches)
        view.turn_wheel(np.array(at), notches)
    for view, begin, end in [(left, (200, 250), (163, 229)), (right, (PLAID + 200, 200), (PLAID + 231, 183))]:
        script.drag(begin, end)
        view.origin += np.subtract(end, begin)
    script.choose(PLAID + CHANNEL, 3)
    script.choose(PLAID + COLORMAP, 5)
    cursor = (123, 205)
    script.move(*cursor, frames=SETTLE)
    screen, text, heights = script.play(tmp_path)
    assert np.allclose(heights, ripples(step), atol=1e-4)

    low, high, *blue_range = map(float, re.findall(r"\{ (-?\d+\.\d\d) \}", text))
    assert -1 < low < 0 and 0.5 < high < 1.5, text
    assert_only_a_tooltip(
        left.differences(screen, *renderings(heights, cmap="magma", vmin=low, vmax=high)), screen, cursor
    )
    assert_histogram(screen, RIPPLES, [heights], low, high)
    row, column, value = re.search(r"\[(\d+), (\d+)\] = (\S+)", text).groups()
    assert (int(row), int(column)) == left.element(cursor) and np.float32(value) == heights[left.element(cursor)]

    blue = plaid(step)[..., 2]
    assert blue_range == [blue.min(), blue.max()]
    assert not right.differences(screen, *renderings(blue, cmap="turbo")).any()
    assert_histogram(screen, PLAID, [blue], blue.min(), blue.max())


def test_a_view_shader_in_a_window_that_outgrows_its_texture(tmp_path):
    script = Script()
    script.click(NO_BOXES, FIRST_ROW)
    script.click(SLOPE, FIRST_ROW)
    script.turn_wheel((200, 200), 4)
    script.drag((PLAID - 3, HEIGHT - 3), (PLAID + 99, HEIGHT - 17))
    script.click(FIT, FIRST_ROW)
    script.move(FIT, 5)
    screen, _, heights = script.play(tmp_path)

    edged = np.pad(heights, (0, 1), "edge")
    slope = 8 * np.hypot(edged[:-1, 1:] - heights, edged[1:, :-1] - heights) / np.ptp(heights)
    view = View.fit(RIPPLES, heights, (PLAID + 102, HEIGHT - 14))
    wrong = view.differences(screen, *[255 * matplotlib.colormaps["viridis"](slope + slack) for slack in (-1e-4, 1e-4)])
    assert not wrong[:, : int(view.origin[0] + 127 * view.zoom)].any()  # beyond it, the window behind shows through


@pytest.mark.host
def test_a_window_and_a_real_mouse(x_server):
    env = {**x_server.env, **only_drivers(["lvp", "lavapipe"])}
    process = start("example-imgui", "--cpu", "--size", f"{WIDTH}x{HEIGHT}", env=env)
    try:
        window = x_server.find("^tensors in Dear ImGui$")
        view, green = View.fit(PLAID, plaid(0)), plaid(0)[..., 1]

        def mouse(x, y, *actions):
            x_server.xdotool("mousemove", "--window", window, x, y, *actions)

        def screenshot():
            return x_server.screenshot(window).astype(int)

        def shows_one_whole_step():
            screen = screenshot()
            x, y = (view.origin + 1).astype(int)
            assert not view.differences(screen, plaid(screen[y, x, 2])).any()

        def choose(x, index):
            mouse(x, FIRST_ROW, "click", 1)
            mouse(x, menu_item(index))
            eventually(lambda: bool(np.abs(screenshot()[menu_item(index), x + 30] - HOVERED).max() < 12))
            x_server.xdotool("click", 1)

        def shows_green(cursor):
            screen = screenshot()
            assert_only_a_tooltip(view.differences(screen, *renderings(green, cmap="plasma")), screen, cursor)

        eventually(shows_one_whole_step)
        choose(PLAID + CHANNEL, 2)
        choose(PLAID + COLORMAP, 3)
        cursor = (PLAID + 111, 193)
        mouse(*cursor)
        eventually(lambda: shows_green(cursor))
        x_server.xdotool("click", 4)
        view.turn_wheel(np.array(cursor), 1)
        x_server.xdotool("windowsize", window, WIDTH + 52, HEIGHT + 26)
        eventually(lambda: screenshot().shape == (HEIGHT + 26, WIDTH + 52, 3))
        eventually(lambda: shows_green(cursor))
        x_server.close(window)
        finish(process)
    finally:
        process.kill()
