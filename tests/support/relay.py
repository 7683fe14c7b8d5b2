"""An HTTP relay that can hold a request back, so that a test decides what happens while it is on its way."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.upstream = f"http://127.0.0.1:{self.server_port}", port
        self.ending, self.is_holding, self.released = None, threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def hold(self, ending):
        """From the first request whose path ends so, all wait until `released` is set."""
        self.ending = ending

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        super().__exit__(*exception)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        relay = self.server
        if relay.is_holding.is_set() or (relay.ending and self.path.endswith(relay.ending)):
            relay.is_holding.set()
            relay.released.wait()
        upstream = http.client.HTTPConnection("127.0.0.1", relay.upstream)
        upstream.request("GET", self.path, headers=self.headers)
        with upstream.getresponse() as answer:
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer.read())
        upstream.close()

    def log_message(self, *_):
        pass
