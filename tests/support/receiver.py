"""A server that takes webhooks."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextlib.contextmanager
def receiver(*first_answers):
    """Yields its address, and the bodies that it has accepted. It begins by answering with `first_answers`."""
    bodies, answers = [], list(first_answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), answers.pop(0) if answers else 200
            if status == 200:
                bodies.append(json.loads(body))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"ok")  # Slack's answer, which Apprise looks for.

        def do_GET(self):
            bodies.append(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hooks/s3cret", bodies
        finally:
            server.shutdown()  # Or its thread would go on polling whichever socket next gets that descriptor.
