"""Headless Chromium, and Firefox too for the tests that are marked `firefox`.

These tests need tests/browser/requirements.txt, and the Python package on PYTHONPATH."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import PATIENCE, ROOT, environment


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as started:
        yield started


# In either browser no name resolves, so nothing that it does can leave loopback.


@pytest.fixture(scope="session")
def chromium(playwright):
    path = shutil.which("chromium-headless-shell")  # or else Playwright's own
    arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    return playwright.chromium.launch(executable_path=path, args=arguments, env=environment(VK_INSTANCE_LAYERS=None))


@pytest.fixture(scope="session")
def firefox(playwright):
    path = shutil.which("firefox", path=ROOT / "build/firefox/bin")  # or else Playwright's own
    return playwright.firefox.launch(
        channel="moz-firefox" if path else None,
        executable_path=path,
        firefox_user_prefs={"network.dns.disabled": True, "network.proxy.type": 0},
        env=environment(VK_INSTANCE_LAYERS=None),
    )


def pytest_generate_tests(metafunc):
    names = ["chromium", "firefox"] if metafunc.definition.get_closest_marker("firefox") else ["chromium"]
    metafunc.parametrize("browser", names, indirect=True)


@pytest.fixture
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tab(browser):
    """Opens tabs. A script's uncaught error fails the test."""

    def open_tab(url, width, height, ratio=1):
        context = browser.new_context(viewport={"width": width, "height": height}, device_scale_factor=ratio)
        opened.callback(context.close)
        context.set_default_timeout(3000 * PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        return page

    errors = []
    with contextlib.ExitStack() as opened:
        yield open_tab
    # Firefox counts it as an error when it keeps another site's page out.
    assert not [error for error in errors if "Same Origin Policy" not in error.message]
