"""Viewers, driven as a user and a program would. A window is checked by what the X server shows."""

import time

import numpy as np
from binding import Viewer, lib
from reading import read
from reference import assert_picture
from support import eventually

NO_NAVIGATION, NO_VSYNC = lib.TP_VIEWER_NO_NAVIGATION, lib.TP_VIEWER_NO_VSYNC
BARE, OFFSCREEN = lib.TP_VIEWER_BARE, lib.TP_VIEWER_OFFSCREEN
GROUND = (24, 25, 28)
HEADER, BELOW = 24, 64  # the lines above and below a picture
TOOLBAR = 28  # above the panes, in a viewer of 640x360 or more
KEY_DOWN, KEY_UP = lib.TP_EVENT_KEY_DOWN, lib.TP_EVENT_KEY_UP
BUTTON_DOWN, BUTTON_UP = lib.TP_EVENT_BUTTON_DOWN, lib.TP_EVENT_BUTTON_UP
MOVE, LEAVE, SCROLL, DROP = lib.TP_EVENT_MOVE, lib.TP_EVENT_LEAVE, lib.TP_EVENT_SCROLL, lib.TP_EVENT_DROP
ESCAPE, ENTER, PAGE_UP, PAGE_DOWN = lib.TP_KEY_ESCAPE, lib.TP_KEY_ENTER, lib.TP_KEY_PAGE_UP, lib.TP_KEY_PAGE_DOWN
ALT = lib.TP_MODIFIER_ALT


class View(Viewer):
    def until(self, check):
        return eventually(lambda: check(self.pixels()), self.wait)

    def shows(self, array, zoom=1, area=np.s_[:, :], **options):
        """Waits until the area is that picture, magnified."""

        def matches(pixels):
            picture = pixels[area][::zoom, ::zoom]
            assert_picture(picture, array, **options)
            assert (picture.repeat(zoom, 0).repeat(zoom, 1) == pixels[area]).all()

        self.until(matches)

    def says(self, words, area=np.s_[-24:]):
        def has_words(pixels):
            assert words in (text := read(pixels[area])), text

        self.until(has_words)


class Offscreen(View):
    def pixels(self):
        return self.capture(self.info().width, self.info().height)[..., :3]

    def press(self, *keys, modifiers=0):
        """A key is a character, or its number."""
        for key in keys:
            for kind in (KEY_DOWN, KEY_UP):
                self.send(kind, key=key if isinstance(key, int) else ord(key), modifiers=modifiers)

    def point(self, x, y):
        self.send(MOVE, window_x=x, window_y=y)

    def click(self, x, y):
        for kind in (BUTTON_DOWN, BUTTON_UP):
            self.send(kind, button=lib.TP_BUTTON_LEFT, window_x=x, window_y=y)


class Window(View):
    def attach(self, server, title):
        self.server, self.id = server, server.find(f"^{title}$", self.wait)
        return self

    def pixels(self):
        return self.server.screenshot(self.id)

    def do(self, *arguments):
        self.server.xdotool(*arguments)
        self.wait(30)

    def point(self, x, y, *then):
        self.do("mousemove", "--window", self.id, x, y, *then)

    def press(self, *keys):
        self.server.press(self.id, *keys)
        self.wait(30)

    def idle(self, seconds):
        for _ in range(int(seconds * 20)):
            time.sleep(0.05)
            self.wait(0)


def field(height, width, seed=0):
    return np.random.default_rng(seed).normal(size=(height, width)).astype("f4")
