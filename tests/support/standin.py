"""A stand-in for the daemon, for what the real one never does."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def standin(answer):
    """Its URL. `answer(request)` gives a status and a body, or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = answer(self)
            self.close_connection = not reply
            if reply:
                self.send_response(reply[0])
                self.send_header("Content-Length", len(reply[1]))
                self.end_headers()
                self.wfile.write(reply[1])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
