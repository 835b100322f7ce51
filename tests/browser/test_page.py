"""The page of --serve, in Chromium and Firefox."""

import os
import subprocess
import sys

import numpy as np
import pytest
from looking import keep, screenshot, shows, until
from PIL import Image
from playwright.sync_api import expect
from plots import assert_columns
from proxy import Proxy
from reading import read
from reference import assert_picture, pattern
from runs import load
from support import PATIENCE, environment, eventually, finish
from window import TOOLBAR, field

pytestmark = [pytest.mark.host, pytest.mark.plain]
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture
def watching(serve, publisher):
    return serve("watch", "--pid", os.getpid())


def bare(page):
    """Waits for the first picture, and hides all but the tensors."""
    page.wait_for_selector("canvas[width]")
    page.keyboard.press("Tab")
    return page


def sent_by(page):
    """A list that gets each line of input that the page sends from now on."""
    lines = []
    page.expose_function("note", lambda body: lines.extend(body.split("\n")))
    page.evaluate("""() => {
        const send = fetch;
        window.fetch = (url, options) => (url.startsWith("input?") && note(options.body), send(url, options));
    }""")
    return lines


def point_at_corner(page):
    """Firefox's pointer starts there, and reports no move that goes nowhere."""
    page.mouse.move(1, 1)
    page.mouse.move(0, 0)


def notice(page):
    return expect(page.locator("#notice"))


@pytest.mark.firefox
def test_the_picture_is_exact_at_the_tabs_size_and_pixel_ratio(watching, publisher, tab):
    publisher.publish(b"x", first := pattern(331, 403))
    plain, dense = bare(tab(watching.url, 403, 331)), bare(tab(watching.url, 403, 331, ratio=2))
    shows(plain, first)
    shows(dense, first.repeat(2, 0).repeat(2, 1))
    publisher.publish(b"x", second := pattern(303, 453, seed=1))
    plain.set_viewport_size({"width": 453, "height": 303})
    shows(plain, second)
    shows(bare(tab(watching.url, 302, 202, ratio=1.5)), second)


@pytest.mark.firefox
def test_the_mouse_and_the_keys_steer_one_tab(serve, tab):
    np.save("a.npy", values := field(40, 60))
    server = serve("view", "a.npy")
    page, other = bare(tab(server.url, 120, 80, ratio=2)), bare(tab(server.url, 120, 80))

    def shows_part(page, part, zoom, **options):
        limits = {"vmin": values.min(), "vmax": values.max()}
        until(page, lambda got: assert_picture(got[::zoom, ::zoom], part, **limits, **options))

    shows_part(page, values, 4)
    point_at_corner(page)
    page.keyboard.press("+")
    shows_part(page, values[:20, :30], 8)
    page.mouse.move(50, 30)
    page.mouse.down()
    page.mouse.move(10, 18, steps=20)
    page.mouse.up()
    page.mouse.move(0, 0)
    page.keyboard.press("m")
    shows_part(page, values[3:23, 10:40], 8, cmap="magma")
    for key in ("ArrowRight", "Shift+M", "Control+m"):
        page.keyboard.press(key)
    shows_part(page, values[3:23, 16:46], 8)

    shows_part(other, values, 2)
    point_at_corner(other)
    other.mouse.wheel(0, -300)
    shows_part(other, values[:20, :30], 4)


def test_slices_tiles_history_and_curves(watching, publisher, tab):
    volumes, limits = field(3 * 3 * 4 * 20, 30).reshape(3, 3, 4, 20, 30), {"vmin": -3, "vmax": 3}
    volumes[1, 0, 0, 0, 0] = np.nan
    page = bare(tab(watching.url, 120, 80))

    def shows_part(part, zoom, **options):
        until(page, lambda got: assert_picture(got[::zoom, ::zoom], part, layout="nhw", **limits, **options))

    for volume in volumes:
        publisher.publish(b"x", volume, axes="snhw", **limits)
        shows_part(volume[0], 2)
    page.mouse.click(100, 10)
    for key in ("]", ",", ",", "Alt+m"):
        page.keyboard.press(key)
    shows_part(volumes[0, 1, 1], 4, cmap="magma")
    for key in ("n", "Escape", "0"):
        page.keyboard.press(key)
    shows_part(volumes[1, 0], 2)
    publisher.plot(b"line", line := field(1, 2000)[0])
    for key in (" ", "Enter", "PageDown"):
        page.keyboard.press(key)
    until(page, lambda got: page.keyboard.press("PageDown") or assert_columns(got, np.arange(2000), line))


@pytest.mark.firefox
def test_two_buttons_at_once_and_option_as_firefox_has_it_on_a_mac(serve, tab):
    np.save("a.npy", field(8, 8))
    lines = sent_by(page := bare(tab(serve("view", "a.npy").url, 120, 80)))
    page.mouse.move(30, 20)
    page.mouse.down(), page.mouse.down(button="right"), page.mouse.up(), page.mouse.up(button="right")
    page.evaluate("""Object.defineProperty(navigator, "platform", {value: "MacIntel"});
        dispatchEvent(new KeyboardEvent("keydown", {key: "µ", code: "KeyM", altKey: true, modifierAltGraph: true}))""")
    eventually(lambda: "key 77 4" in lines, lambda: page.wait_for_timeout(20))
    buttons = [line.split()[::3] for line in lines if line.startswith(("down", "up"))]
    assert buttons == [["down", "1"], ["down", "2"], ["up", "1"], ["up", "2"]]


@pytest.mark.firefox
def test_keys_go_by_the_character_typed(serve, tab):
    np.save("a.npy", field(8, 8))
    lines = sent_by(page := bare(tab(serve("view", "a.npy").url, 120, 80)))
    windows_alt_gr = {"ctrlKey": True, "altKey": True, "modifierAltGraph": True}
    presses = [
        ("-", "Digit6", {}, "key 45 0"),  # French
        ("+", "Digit1", {}, "key 43 0"),  # Czech
        ("1", "Digit1", {"shiftKey": True}, "key 49 1"),
        ("é", "Digit0", {}, None),
        ("Dead", "Equal", {}, None),
        ("M", "KeyM", {}, "key 77 0"),  # Caps Lock
        ("=", "Digit0", {"modifierAltGraph": True}, "key 61 0"),
        ("+", "Digit1", windows_alt_gr, "key 43 0"),
        ("Ω", "KeyM", {"modifierAltGraph": True}, None),
        ("+", "Equal", {"ctrlKey": True}, None),
        ("+", "Equal", {"ctrlKey": True, "altKey": True}, None),
        ("+", "Digit1", {"ctrlKey": True, "modifierAltGraph": True}, None),
        ("Ь", "KeyM", {"shiftKey": True}, "key 77 1"),  # Russian
        ("۰", "Digit0", {}, "key 48 0"),  # Persian
        ("m", "KeyM", {"altKey": True}, "key 77 4"),
        ("µ", "KeyM", {"altKey": True}, "key 77 4"),  # a Mac's Option
        ("d", "KeyD", {"altKey": True}, None),
        ("Enter", "Enter", {"shiftKey": True}, None),
        ("End", "Numpad1", {}, "key 49 0"),
        ("-", "NumpadSubtract", {"repeat": True}, "repeat 45 0"),
    ]
    events = [{"key": key, "code": code, **state} for key, code, state, _ in presses]
    page.evaluate("events => events.forEach(event => dispatchEvent(new KeyboardEvent('keydown', event)))", events)
    eventually(lambda: "repeat 45 0" in lines, lambda: page.wait_for_timeout(20))
    assert [line for line in lines if " 258 " not in line] == [line for *_, line in presses if line]


def test_the_readout_and_a_name_that_looks_like_markup(watching, publisher, tab):
    publisher.publish(b"<img src=x>", values := pattern(200, 300)[..., 0])
    page = tab(watching.url, 500, 300, ratio=2)
    until(page, lambda got: "<img src=x> [200, 300] u8" in read(got[:48], 26))
    page.keyboard.press("1")
    page.mouse.move((350 + 18) / 2, (160 + 40) / 2)
    until(page, lambda got: f"[40, 18] = {values[40, 18]} " in read(got[-48:], 26))
    assert page.locator("img").count() == 0


@pytest.mark.firefox
def test_s_downloads_and_q_ends_nothing(serve, tab):
    np.save("a.npy", values := pattern(91, 173))
    page = bare(tab(serve("view", "a.npy").url, 173, 91))
    shows(page, values)
    page.keyboard.press("q")
    with page.expect_download() as download:
        page.keyboard.press("s")
    with Image.open(download.value.path()) as image:
        assert (np.asarray(image)[..., :3] == values).all()
    assert download.value.suggested_filename.startswith("tensorpane-2")
    np.save("a.npy", ~values)
    shows(page, ~values)
    assert [name for name in os.listdir() if os.path.isfile(name)] == ["a.npy"]


@pytest.mark.parametrize("strips", [True, False], ids=["prefix removed", "prefix kept"])
def test_through_a_proxy_it_reconnects_and_keeps_its_zoom(watching, publisher, tab, strips):
    publisher.publish(b"x", first := pattern(80, 120))
    with Proxy(watching, strips) as proxy:
        page = bare(tab(proxy.url, 120, 80))
        shows(page, first)
        point_at_corner(page)
        page.keyboard.press("+")
        shows(page, first[:40, :60].repeat(2, 0).repeat(2, 1))
        proxy.cut = True
        publisher.publish(b"x", second := pattern(80, 120, seed=1))
        notice(page).to_contain_text("No connection")
        proxy.cut = False
        shows(page, second[:40, :60].repeat(2, 0).repeat(2, 1))
        assert proxy.strays == []


def test_out_of_sight_it_asks_for_nothing(watching, publisher, tab):
    """Headless Chromium never hides a tab, so the test does what the browser would. The scrolling is real."""
    hide = "hidden => { Object.defineProperty(document, 'hidden', {value: hidden, configurable: true});"
    hide += "document.dispatchEvent(new Event('visibilitychange')); }"
    publisher.publish(b"x", pattern(80, 120))
    with Proxy(watching) as proxy:
        page = tab(f"{proxy.origin}/blank", 300, 200)
        page.set_content(
            f"<iframe src='{proxy.url}' style='width: 120px; height: 80px; border: 0; margin: 0 0 5000px'>"
        )
        (frame := page.frames[1]).wait_for_selector("canvas[width]")
        frame.press("canvas", "Tab")
        ways = [
            lambda away: frame.evaluate(hide, away),
            lambda away: page.evaluate("top => scrollTo(0, top)", 3000 * away),
        ]
        for seed, leave in enumerate(ways, 1):
            leave(True)
            page.wait_for_timeout(500)
            asked = len(proxy.passed)
            publisher.publish(b"x", later := pattern(80, 120, seed=seed))
            page.wait_for_timeout(1500)
            assert len(proxy.passed) == asked
            leave(False)
            shows(page.locator("iframe"), later)


def test_it_says_when_the_job_has_ended_and_keeps_the_picture(serve, tab):
    script = "import numpy as np, tensorpane as tp; tp.publish(np.load('a.npy'), 'loss map'); input()"
    np.save("a.npy", np.add.outer(np.sin(np.arange(90) / 9), np.arange(160) / 80))
    job = subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, env=environment(), text=True)
    with_parent, staying = serve("watch", "--pid", job.pid, "--with-parent"), serve("watch", "--pid", job.pid)
    page, other = tab(with_parent.url, 896, 560), tab(staying.url, 896, 560)
    for each in (page, other):
        until(each, lambda got: "loss map [90, 160] f64" in read(got[TOOLBAR:][:24]))
    picture = screenshot(other)[100:400]
    job.communicate("\n")
    notice(page).to_have_text("The job has ended.")
    with_parent.said = finish(with_parent.process).stderr
    until(
        other,
        lambda got: (
            "producer gone" in read(got[TOOLBAR:][:24]) and np.array_equal(got[100:400], screenshot(page)[100:400])
        ),
    )
    assert np.abs(screenshot(page)[100:400].astype(int) - picture).mean() < 3
    keep(page, "ended")
    with page.expect_download() as download:
        page.keyboard.press("s")
    with Image.open(download.value.path()) as image:
        assert (np.asarray(image)[100:400, :, :3] == screenshot(page)[100:400]).all()
    page.keyboard.press("Control+s")
    expect(page.locator("#saving")).to_contain_text("Not saved")
    with other.expect_download() as download:
        other.keyboard.press("Control+s")
    assert download.value.suggested_filename.endswith(".npz")
    assert load(download.value.path())[0]["loss map"].shape == (90, 160)

    staying.process.kill()
    staying.said = finish(staying.process, -9).stderr
    notice(other).to_contain_text("No connection")
    serve("watch", "--pid", os.getpid(), "--port", staying.address[1])
    notice(other).to_contain_text("another token")


@pytest.mark.firefox
def test_another_sites_page_can_neither_read_nor_steer(watching, publisher, tab):
    """It is even given the token, and the name of the user's view."""
    publisher.publish(b"x", values := pattern(80, 120))
    with Proxy(watching) as proxy, Proxy(watching) as other_site:
        page = bare(tab(proxy.url, 120, 80))
        shows(page, values)
        view = proxy.passed[-1].partition("view=")[2].partition("&")[0]
        outcomes = tab(f"{other_site.origin}/blank", 100, 100).evaluate(
            """async ([url, view, key]) => {
                const at = name => new URL(`${name}?view=${view}&key=${key}`, url), headers = {"X-Tensorpane-Key": key};
                const input = {method: "POST", body: "key 61 0", headers};
                const image = Object.assign(new Image(), {src: at("screenshot")});
                const tries = [fetch(url), fetch(at("screenshot"), {headers}), image.decode(),
                               fetch(at("input"), input), fetch(at("input"), {...input, mode: "no-cors"})];
                return (await Promise.allSettled(tries)).map(each => each.status);
            }""",
            [watching.url, view, watching.token],
        )
        assert outcomes[:4] == ["rejected"] * 4  # the last is sent with no token, and its answer is opaque
        publisher.publish(b"x", ~values)
        shows(page, ~values)


def test_the_demo_and_the_help(serve, tab):
    page, pictures = tab(serve("demo").url, 896, 560), set()
    until(page, lambda got: "|tanh(state)|" in read(got[TOOLBAR:][:24]))
    eventually(lambda: len(pictures) > 3, lambda: pictures.add(screenshot(page)[100:400].tobytes()))
    keep(page, "demo")
    page.keyboard.press(" ")
    until(page, lambda got: "paused" in read(got[-24:]))
    page.keyboard.press("h")
    until(page, lambda got: got[270:290, 650:700].std() < 10)
    keep(page, "help")
