"""--serve, over plain HTTP: its pictures, its flow control and its end. tests/browser has the page itself."""

import concurrent.futures
import io
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image
from reading import read
from reference import assert_picture, pattern
from serving import TAB, View
from support import environment, eventually, finish
from window import field


def smooth(height, width, phase=0):
    """A picture that JPEG keeps well, with no symmetry."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([x * 255 // width, y * 255 // height, (x + 2 * y + 40 * phase) // 8 % 256]).astype("u1")


@pytest.fixture
def watching(serve, publisher):
    return serve("watch", "--pid", os.getpid())


def test_a_frame_comes_as_jpeg_and_at_rest_exactly(watching, publisher):
    publisher.publish(b"x", first := pattern(331, 403))
    view = View(watching, 403, 331, bare=True)
    view.shows(first)
    assert view.fetch().status == 204

    publisher.publish(b"x", second := smooth(331, 403))
    assert view.fetch().headers["Content-Type"] == "image/jpeg"
    assert 0 < np.abs(view.pixels.astype(int) - second).mean() < 6
    view.shows(second)

    second[100:103, 7] ^= 1
    publisher.publish(b"x", second)
    assert view.fetch().headers["X-Tensorpane-Rows"] == "100 3" and (view.pixels == second).all()

    view.open(2 * 403, 2 * 331)
    view.shows(doubled := second.repeat(2, 0).repeat(2, 1))
    with Image.open(io.BytesIO(watching.ask("GET", "screenshot", view="tab").body)) as image:
        assert (np.asarray(image) == np.dstack([doubled, np.full((662, 806), 255)])).all()
    view.close()


@pytest.mark.host
@pytest.mark.threads
def test_each_tab_has_its_own_view_and_keeps_it_when_it_opens_again(serve):
    np.save("a.npy", values := field(40, 60))
    server = serve("view", "a.npy")
    one, other = (View(server, 120, 80, name=name, bare=True) for name in ("one", "other"))

    def shows(view, part, zoom, **options):
        view.until(lambda got: assert_picture(got[::zoom, ::zoom], part, vmin=low, vmax=high, **options))

    low, high = values.min(), values.max()
    shows(other, values, 2)
    one.send("scroll 0 0 3")  # before its first patch
    with concurrent.futures.ThreadPoolExecutor() as pool:
        steered = pool.submit(shows, one, values[3:23, 10:40], 4, cmap="magma")
        one.send("down 50 30 1", "move 10 18", "up 10 18 1", "key 77 0", "leave")
        shows(other, values, 2)
        steered.result()
    one.open(120, 80)
    shows(one, values[3:23, 10:40], 4, cmap="magma")
    one.close()

    np.save("a.npy", -values)
    low, high = -high, -low
    shows(other, -values, 2)
    other.close()


@pytest.mark.host
def test_the_readout_and_names_are_drawn_at_the_tabs_scale(watching, publisher):
    publisher.publish(b"<script>a&b", values := pattern(200, 300)[..., 0])
    view = View(watching, 1000, 600, scale=2)
    view.until(lambda got: "<script>a&b [200, 300] u8" in read(got[:48], 26))
    view.send("key 49 0", f"move {350 + 17} {160 + 40}")
    view.until(lambda got: f"[40, 17] = {values[40, 17]} " in read(got[-48:], 26))
    view.close()


@pytest.mark.host
def test_patches_come_in_order_and_two_ahead_at_most(watching, publisher):
    publisher.publish(b"x", pattern(90, 70))
    view = View(watching, 70, 90, bare=True)

    def patch(ahead):
        return watching.ask("GET", "patch", view="tab", number=view.number + ahead)

    assert [patch(ahead).status for ahead in (-1, 2)] == [409, 409]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        second = pool.submit(patch, 1)
        assert not concurrent.futures.wait([second], 0.3).done
        assert patch(0).status == 200 and second.result().status in (200, 204)
        waiting = pool.submit(patch, 3)
        time.sleep(0.1)
        view.open(70, 90)
        assert waiting.result().status == 409
    view.shows(pattern(90, 70))
    view.close()
    assert patch(0).status == 409 and watching.ask("POST", "input", "leave", view="tab").status == 409


@pytest.mark.host
def test_a_slow_link_gets_small_patches_of_the_newest_frame(watching, publisher):
    """The link is played by acknowledging late. A lossless frame would take it two seconds."""
    bytes_per_second, sizes = 400_000, []
    publisher.publish(b"x", pattern(400, 640))
    view = View(watching, 640, 400, bare=True)
    view.shows(pattern(400, 640))
    view.open(640, 400)

    def fetch_slowly():
        sizes.append(len(view.fetch().body))
        time.sleep(sizes[-1] / bytes_per_second)

    for step in range(8):
        for skipped in range(3):
            publisher.publish(b"x", frame := pattern(400, 640, seed=3 * step + skipped) // 2 + np.uint8(16 * step))
        fetch_slowly()
    assert abs(view.pixels.mean() - frame.mean()) < 20  # it is at most one step behind
    eventually(lambda: np.array_equal(view.pixels, frame), fetch_slowly)
    assert max(sizes) < bytes_per_second / 2 and np.median(sizes) < bytes_per_second / 5
    view.close()


@pytest.mark.host
def test_a_tab_that_asks_for_nothing_costs_the_job_nothing(watching, publisher):
    def frames_taken(pump):
        taken = 0
        for seed in range(12):
            if publisher.wanted(b"x"):
                publisher.publish(b"x", pattern(64, 64, seed=seed))
                taken += 1
            pump()
        return taken

    publisher.publish(b"x", first := pattern(64, 64, seed=99))
    view = View(watching, 64, 64, bare=True)
    view.shows(first)
    assert frames_taken(lambda: time.sleep(0.05)) <= 1  # the one that was asked for already
    assert frames_taken(view.fetch) >= 4
    view.close()


@pytest.mark.host
def test_the_demo_moves(serve):
    view, pictures = View(serve("demo"), 320, 180), set()

    def fetch():
        if view.fetch().headers["Content-Type"] == "image/jpeg":
            pictures.add(view.pixels.tobytes())

    eventually(lambda: len(pictures) > 5, fetch)
    assert view.pixels.std() > 20
    eventually(lambda: not view.lossy[:20].any(), fetch)  # the header is at rest, though the picture is not
    view.close()


@pytest.mark.host
def test_the_demo_steps_only_for_a_tab_and_says_when_it_ends(serve):
    server = serve("demo", "--frames", 2)
    with pytest.raises(subprocess.TimeoutExpired):
        server.process.wait(1)
    view = View(server, 320, 180)
    eventually(lambda: view.fetch().body == b"The demo has ended.")
    server.said = finish(server.process).stderr


@pytest.mark.host
@pytest.mark.threads
@pytest.mark.parametrize("ending", ["job", "server"])
def test_at_the_end_a_tab_gets_its_picture_exactly_and_the_reason(serve, runtime, ending):
    np.save("a.npy", values := pattern(90, 70))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=environment()) as job:
        server = serve("watch", "--pid", job.pid, "--with-parent") if ending == "job" else serve("view", "a.npy")
        view = View(server, 70, 90)
        view.press(TAB)
        assert view.fetch().status == 200 and view.lossy.all()
        if ending == "server":
            server.process.send_signal(signal.SIGTERM)
    eventually(lambda: view.fetch().status == 410)
    assert view.fetch().body == (b"The job has ended." if ending == "job" else b"The server was stopped.")
    assert not view.lossy.any() and (ending == "job" or (view.pixels == values).all())
    assert server.ask("POST", "open", view="late", width=9, height=9, scale=1).status == 410
    server.said = finish(server.process).stderr


@pytest.mark.host
def test_the_variable_caps_a_server_too(serve, publisher):
    view = View(serve("watch", "--pid", os.getpid(), env={"TENSORPANE_FPS": 4}), 40, 30, bare=True)
    began = time.monotonic()
    for phase in range(5):
        publisher.publish(b"x", smooth(30, 40, phase))
        eventually(lambda: view.fetch().status == 200)
    assert time.monotonic() - began > 0.75


@pytest.mark.host
def test_a_jpeg_that_is_made_in_strips_is_the_jpeg_of_the_whole(serve):
    y, x = np.mgrid[:613, :907]
    np.save("a.npy", picture := np.stack([x // 4, y // 3, (x + 2 * y) // 9], -1).astype("u1"))
    view = View(serve("view", "a.npy", env={"TJ_OPTIMIZE": 1}), 907, 613, bare=True)
    view.shows(picture)
    view.open(907, 613)
    jpeg = view.fetch().body
    assert (b"\xff\xd0" in jpeg) == (len(os.sched_getaffinity(0)) > 1)
    with Image.open(io.BytesIO(jpeg)) as ours:
        Image.fromarray(picture).save(whole := io.BytesIO(), "JPEG", qtables=ours.quantization, subsampling=2)
    with Image.open(whole) as theirs:
        assert np.abs(np.asarray(theirs).astype(int) - view.pixels).max() <= 6
