"""A reverse proxy like a hosted notebook's. It has a path prefix, sends its own Host, buffers each reply, and passes
no WebSocket. It can be cut off, and it keeps a list of what it has passed."""

import contextlib
import http.client
import http.server
import threading

PREFIX = "/user/ada/proxy/8/"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if not self.path.startswith(PREFIX) or self.headers["Upgrade"]:
            proxy.strays.append(self.path)
            return self.send_error(404)
        if proxy.cut:
            return self.send_error(502)
        proxy.passed.append(self.path.removeprefix(PREFIX))
        path = "/" + self.path.removeprefix(PREFIX) if proxy.strips else self.path
        with contextlib.closing(http.client.HTTPConnection(*proxy.target)) as upstream:
            upstream.request(self.command, path, body, {**self.headers, "Host": "notebooks.test"})
            reply = upstream.getresponse()
            content = reply.read()
        if proxy.cut:  # the reply is lost
            return self.send_error(502)
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        with contextlib.suppress(ConnectionError):  # either end may hang up
            return self.relay()
        self.close_connection = True

    do_POST = do_GET

    def log_message(self, *message):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    def __init__(self, site, strips=True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target, self.strips, self.cut, self.passed, self.strays = site.address, strips, False, [], []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}{PREFIX}?key={site.token}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
