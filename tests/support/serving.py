"""A server of --serve, and a client that speaks the page's protocol over plain HTTP."""

import contextlib
import http.client
import io
import signal
import urllib.parse
from typing import NamedTuple

import numpy as np
from PIL import Image
from support import PATIENCE, eventually, finish, start

TAB = 258


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Site:
    def __init__(self, url):
        self.url, parts = url, urllib.parse.urlsplit(url)
        self.address, self.token = (parts.hostname, parts.port), parts.query.removeprefix("key=")

    def ask(self, method, path, body=None, headers=None, **query):
        """With the token in its header, unless other headers are given."""
        headers = {"X-Tensorpane-Key": self.token} if headers is None else headers
        with contextlib.closing(http.client.HTTPConnection(*self.address, timeout=PATIENCE)) as connection:
            connection.request(method, f"/{path}?{urllib.parse.urlencode(query)}", body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())


class Served(Site):
    """Runs a command with --serve. It must end in good order, which under ASan means with no leak."""

    def __init__(self, *arguments, **options):
        self.process = start("tensorpane", *arguments, "--serve", **options)
        super().__init__(self.process.stdout.readline().strip() or finish(self.process).stderr)
        assert self.url.startswith("http://"), self.url
        self.said = None

    def stop(self):
        if self.said is None:
            self.process.send_signal(signal.SIGINT)
            self.said = finish(self.process).stderr
        return self.said


class View:
    """One tab. `pixels` is its canvas, and `lossy` has the rows that came as JPEG."""

    def __init__(self, site, width, height, scale=1, name="tab", bare=False):
        self.site, self.name = site, name
        self.open(width, height, scale)
        if bare:
            self.press(TAB)

    def open(self, width, height, scale=1):
        reply = self.site.ask("POST", "open", view=self.name, width=width, height=height, scale=scale)
        assert reply.status == 200, reply
        self.number = int(reply.body)
        self.pixels, self.lossy = np.zeros((height, width, 3), "u1"), np.ones(height, bool)

    def fetch(self):
        reply = self.site.ask("GET", "patch", view=self.name, number=self.number, drawn=self.number - 1)
        self.number += 1
        if reply.status == 200:
            top, rows = map(int, reply.headers["X-Tensorpane-Rows"].split())
            with Image.open(io.BytesIO(reply.body)) as image:
                assert reply.headers["Content-Type"] == Image.MIME[image.format]
                self.pixels[top : top + rows] = image.convert("RGB").resize((self.pixels.shape[1], rows))
                self.lossy[top : top + rows] = image.format == "JPEG"
        return reply

    def until(self, check):
        """Fetches patches until the canvas is lossless, and passes the check."""

        def is_ready():
            assert not self.lossy.any()
            return check(self.pixels)

        def pump():
            assert (reply := self.fetch()).status in (200, 204), reply

        eventually(is_ready, pump)

    def shows(self, pixels):
        self.until(lambda got: np.array_equal(got, pixels))

    def send(self, *lines):
        reply = self.site.ask("POST", "input", "\n".join(lines), view=self.name)
        assert reply.status == 204, reply

    def press(self, *keys):
        self.send(*(f"key {ord(key) if isinstance(key, str) else key} 0" for key in keys))

    def close(self):
        assert self.site.ask("POST", "close", view=self.name).status == 204
