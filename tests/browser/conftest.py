"""Headless Chromium. These tests need tests/browser/requirements.txt, and the Python package on PYTHONPATH."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import PATIENCE, environment


@pytest.fixture(scope="session")
def chromium():
    """No name resolves, so nothing that it does can leave loopback."""
    path = shutil.which("chromium-headless-shell")  # or else Playwright's own
    arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=arguments, env=environment(VK_INSTANCE_LAYERS=None))


@pytest.fixture
def tab(chromium):
    """Opens tabs. A script's uncaught error fails the test."""

    def open_tab(url, width, height, ratio=1):
        context = chromium.new_context(viewport={"width": width, "height": height}, device_scale_factor=ratio)
        opened.callback(context.close)
        context.set_default_timeout(3000 * PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        return page

    errors = []
    with contextlib.ExitStack() as opened:
        yield open_tab
    assert not errors
