"""Handshakes, slow downloads, scarce descriptors, and a log that nobody reads."""

import fcntl
import gzip
import http.client
import json
import os
import re
import resource
import select
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import product

import numpy as np
import pytest

from support.certificates import make_certificate
from support.daemon import BUILD, RAW, ROOT, Daemon, read_reply, reserved_port, wait_until

KIB, MIB = 2**10, 2**20
PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """It is its own key file, and its own authority."""
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    path.write_text("".join(make_certificate()))
    return path


class Served(Daemon):
    """On TCP or the Unix socket at `path`, with or without TLS. Metrics come from a second port."""

    def __init__(self, *flags, path=None, certificate=None, **options):
        self.path, self.admin_port = path, reserved_port()
        self.trust = certificate and ssl.create_default_context(cafile=certificate)
        flags += ("--admin-listen", f"127.0.0.1:{self.admin_port}")
        flags += ("--listen", f"unix:{path}") if path else ()
        flags += ("--tls-cert", certificate, "--tls-key", certificate) if certificate else ()
        super().__init__("--engine", "cpu", *flags, **options)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.admin_port, timeout=10)

    def bare_link(self):
        link = socket.socket(socket.AF_UNIX if self.path else socket.AF_INET)
        link.settimeout(10)
        if not self.path:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.connect(str(self.path) if self.path else ("127.0.0.1", self.port))
        return link

    def link(self):
        link = self.bare_link()
        return self.trust.wrap_socket(link, server_hostname="localhost") if self.trust else link

    def download(self, size):
        """A link that has sent a job whose reply has `size` bytes."""
        link = self.link()
        head = f"POST /v1/argsort?dtype=int8&cols=64 HTTP/1.1\r\nHost: x\r\nContent-Type: {RAW}\r\n"
        link.sendall(f"{head}Content-Length: {size // 4}\r\n\r\n".encode() + bytes(size // 4))
        return link


def probe(link):
    link.sendall(PROBE)
    return read_reply(link).status


def test_a_target_may_be_a_whole_url(cpu):
    page = cpu.call("GET", "/").body
    for url in ("http://host", "HTTPS://user@[::1]:8080"):
        assert cpu.call("GET", f"{url}/healthz").status == 200
        assert cpu.call("GET", f"{url}/v1/info?next=/a").status == 200
        reply = cpu.call("POST", f"{url}/v1/argsort?order=desc", b"[1,3,2]")
        assert json.loads(reply.body)["indices"] == [1, 2, 0]
        assert cpu.call("GET", f"{url}?next=/healthz").body == page
    for target in ("http://healthz", "http://"):
        assert cpu.call("GET", target).body == page
    for target in ("ftp://host/healthz", "/http://host/healthz"):
        assert cpu.call("GET", target).status == 404


class Handshake:
    """A client that sends only as much of its handshake as it is told to."""

    def __init__(self, daemon, link):
        self.link, self.incoming, self.outgoing = link, ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = daemon.trust.wrap_bio(self.incoming, self.outgoing, server_hostname="localhost")

    def receive(self):
        data = self.link.recv(MIB)
        assert data, "the daemon closed the connection"
        self.incoming.write(data)

    def send_flight(self, share):
        while not self.outgoing.pending:
            with suppress(ssl.SSLWantReadError):
                self.tls.do_handshake()
            if not self.outgoing.pending:
                self.receive()
        self.link.sendall(self.outgoing.read(int(self.outgoing.pending * share)))

    def complete(self, action):
        while True:
            self.link.sendall(self.outgoing.read())
            with suppress(ssl.SSLWantReadError):
                return action()
            self.link.sendall(self.outgoing.read())
            self.receive()

    def probe(self):
        self.complete(self.tls.do_handshake)
        self.tls.write(PROBE)
        return self.complete(lambda: self.tls.read(12))


def cores_used(daemon):
    before = daemon.cpu_seconds()
    time.sleep(0.5)
    return (daemon.cpu_seconds() - before) / 0.5


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_paused_handshake_is_idle_and_can_go_on(certificate, version):
    # The daemon is stopped first, and so with handshakes still waiting.
    with ExitStack() as links, Served(certificate=certificate) as daemon:
        daemon.trust.maximum_version = version
        clients = []
        for shares in [(), (0.01,), (0.5,), (1,), (1, 0.5)] * 2:
            clients.append(Handshake(daemon, links.enter_context(daemon.bare_link())))
            for share in shares:
                clients[-1].send_flight(share)
        assert cores_used(daemon) < 0.2
        assert {client.probe() for client in clients[:5]} == {b"HTTP/1.1 200"}


def test_a_handshake_that_cannot_be_sent_is_idle(tmp_path):
    """The certificate is larger than what the client's small window lets the daemon buffer."""
    path = tmp_path / "large.pem"
    names = [f"DNS:{i:056}.test" for i in range(1500)]
    path.write_text("".join(make_certificate(more_names=names)))
    with Served(certificate=path) as daemon, socket.socket() as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * KIB)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        link.settimeout(10)
        link.connect(("127.0.0.1", daemon.port))
        client = Handshake(daemon, link)
        client.send_flight(1)
        assert cores_used(daemon) < 0.2
        assert client.probe() == b"HTTP/1.1 200"


def test_an_abandoned_handshake_is_closed(certificate):
    with Served("--idle-timeout", 0.3, certificate=certificate) as daemon:
        with daemon.bare_link() as silent, daemon.bare_link() as leaving:
            for link in (silent, leaving):
                Handshake(daemon, link).send_flight(0.5)
            leaving.close()
            assert silent.recv(1) == b""
        wait_until(lambda: daemon.metric("connections") == 0, 10)


@contextmanager
def every_transport(tmp_path, certificate, *flags):
    with ExitStack() as stack:
        yield [
            stack.enter_context(Served(*flags, path=unix and tmp_path / str(i), certificate=tls))
            for i, (unix, tls) in enumerate(product((None, True), (None, certificate)))
        ]


def read_steadily(daemon, size, rate, seconds, at_once=0):
    """Takes `at_once` bytes, keeps to `rate` for a while, then hurries. Returns what is missing."""
    with daemon.download(size) as link:
        reply = http.client.HTTPResponse(link)
        reply.begin()
        assert reply.status == 200
        size -= len(reply.read(at_once))
        start = time.monotonic()
        for step in range(1, 20 * seconds):
            size -= len(reply.read(rate // 20))
            time.sleep(max(0, start + step / 20 - time.monotonic()))
        while part := reply.read(MIB):
            size -= len(part)
        return size


@pytest.mark.parametrize("least", [16 * KIB, 256 * KIB])
def test_a_download_at_the_minimum_rate_is_served(tmp_path, certificate, least):
    flags = ("--min-rate", least, "--stall-timeout", 1, "--idle-timeout", 1)
    cases = [
        (8 * MIB, least, 4),
        (8 * MIB, 8 * least, 4),
        (24 * MIB, least, 4, 12 * MIB),  # a quick start makes the client's buffer grow
        (MIB, least, 4),  # on TCP the kernel takes it all, and the connection seems idle
    ]
    with every_transport(tmp_path, certificate, *flags) as daemons, ThreadPoolExecutor(16) as pool:
        reads = [pool.submit(read_steadily, daemon, *case) for daemon in daemons for case in cases]
        assert [read.result() for read in reads] == [0] * len(reads)


def test_stalled_and_trickling_downloads_are_dropped(tmp_path, certificate):
    flags = ("--min-rate", "2M", "--stall-timeout", 0.5)
    with every_transport(tmp_path, certificate, *flags) as daemons, ExitStack() as stack:
        trickling = []
        for daemon in daemons:
            _stalled, tired, slow = (stack.enter_context(daemon.download(48 * MIB)) for _ in "123")
            trickling.append(slow)
            # Left to grow, the buffer may take the rest of the reply, which is then served.
            tired.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 * KIB)
            with tired.makefile("rb") as file:
                assert len(file.read(24 * MIB)) == 24 * MIB

        def all_dropped():
            for link in trickling:
                link.recv(KIB)
            return all(daemon.metric("requests_total", status=408) == 3 for daemon in daemons)

        wait_until(all_dropped, 12)  # half of the time that a whole reply is allowed


def slow_job(version="1.1"):
    """It takes several sweeps on the CPU."""
    body = gzip.compress(np.tile(np.random.default_rng(0).random(2000), 8000).tobytes(), 1)
    head = f"POST /v1/unique?dtype=float64&limit=1 HTTP/{version}\r\nHost: x\r\n"
    head += f"Content-Type: {RAW}\r\n"
    return f"{head}Content-Encoding: gzip\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


@pytest.mark.parametrize("version, tls", [("1.1", False), ("1.1", True), ("1.0", False)])
def test_a_half_closed_caller_is_answered_beside_other_connections(certificate, version, tls):
    with (
        Served(
            "--io-threads", 1, "--threads", 1, certificate=certificate if tls else None
        ) as daemon,
        daemon.link(),
        daemon.link() as link,
    ):
        link.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)  # an urgent byte would show
        link.settimeout(300)  # a sanitizer makes the job slower still
        link.sendall(slow_job(version))
        socket.socket.shutdown(link, socket.SHUT_WR)  # beneath any TLS
        text = b""
        with suppress(ssl.SSLEOFError):
            while more := link.recv(MIB):
                text += more
    interim = b"HTTP/1.1 100 Continue\r\n\r\n" if version == "1.1" else b""
    assert text.removeprefix(interim).startswith(b"HTTP/1.1 200")
    assert np.frombuffer(text[-4:], "<u4") == 8000


def test_a_caller_that_hangs_up_over_tls_cancels_its_job(certificate):
    with Served("--threads", 1, certificate=certificate) as daemon:
        with daemon.link() as link:
            assert probe(link) == 200  # or the unread tickets would make the close a reset
            link.sendall(slow_job())
        wait_until(lambda: daemon.metric("requests_total", status=499))
        assert daemon.metric("jobs_total") == 0


@pytest.mark.parametrize("text", [PROBE, PROBE[:20]], ids=["whole", "half a head"])
def test_a_connection_whose_end_came_with_its_request_is_closed(cpu, text):
    with socket.create_connection(("127.0.0.1", cpu.port), 10) as link:
        assert probe(link) == 200
        link.send(text, socket.MSG_MORE)
        link.shutdown(socket.SHUT_WR)
        assert link.makefile("rb").read().count(b"HTTP/1.1 200") == (text == PROBE)


def open_files(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


@pytest.mark.parametrize("threads", [2, 200])
def test_probes_pass_when_descriptors_are_few(threads):
    with (
        Served("--io-threads", threads, preexec_fn=open_files(200)) as daemon,
        ExitStack() as links,
    ):
        fitted = json.loads(daemon.call("GET", "/v1/info").body)["limits"]["max_connections"]
        assert 64 < fitted < 200
        assert f"--max-connections is lowered from 4096 to {fitted}," in daemon.text()
        assert ("--io-threads is lowered" in daemon.text()) == (threads == 200)
        first = links.enter_context(daemon.link())
        for port in (daemon.port, daemon.admin_port):
            address = ("127.0.0.1", port)
            for _ in range(100):  # these are refused, and linger
                link = links.enter_context(socket.create_connection(address, 10))
                link.sendall(b"POST /no HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999\r\n\r\n")
                assert read_reply(link).status == 404
            for _ in range(220 if port == daemon.port else 40):
                links.enter_context(socket.create_connection(address, 10))
        for port in (daemon.port, daemon.admin_port):
            assert (
                probe(links.enter_context(socket.create_connection(("127.0.0.1", port), 10))) == 200
            )
        first.sendall(b"POST /v1/sort HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\n[1]")
        assert read_reply(first).status == 200
        assert "cannot accept" not in daemon.text()


def test_limits_that_fit_are_kept_and_a_hopeless_one_is_refused():
    with Served("--max-connections", 100, "--io-threads", 2, preexec_fn=open_files(256)) as daemon:
        assert "lowered" not in daemon.text()
    with pytest.raises(AssertionError, match=r"open files .* is 20, but must be at least"):
        Served(preexec_fn=open_files(20))


def test_a_failure_to_accept_is_logged_and_outlived():
    with Served() as daemon:
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        # An accept that is already waiting holds a descriptor for the first.
        with daemon.link(), daemon.link() as link:
            wait_until(lambda: "cannot accept connections" in daemon.text(), 5)
            resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
            assert probe(link) == 200


@pytest.mark.footprint
@pytest.mark.parametrize("tls", [False, True])
def test_a_connection_takes_what_the_manual_says(certificate, tls):
    manual = " ".join((ROOT / "docs/operations.md").read_text().split())
    stated = re.search(r"connection takes up to (\d+) KiB, or (\d+) KiB with TLS", manual)
    with Served(certificate=certificate if tls else None) as daemon, ExitStack() as links:
        sizes = []
        for count in (50, 400):
            for _ in range(count):
                assert probe(links.enter_context(daemon.link())) == 200
            sizes.append(daemon.resident_bytes())
        assert 0.7 < (sizes[1] - sizes[0]) / 400 / KIB / int(stated[1 + tls]) <= 1


@contextmanager
def piped(*flags, full=False, blocking=True):
    """A daemon whose stdout and stderr are one small pipe. Yields it, its port and the pipe."""
    port, (source, sink) = reserved_port(), os.pipe()
    size = fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 4096)
    os.write(sink, b"\n" * size * full)
    os.set_blocking(sink, blocking)
    command = [BUILD / "argsortd", "--engine", "cpu", "--listen", f"127.0.0.1:{port}", *flags]
    with (
        subprocess.Popen(command, stdout=sink, stderr=sink) as process,
        open(source, "rb", 0) as pipe,
    ):
        os.close(sink)
        try:
            yield process, port, pipe
        finally:
            process.kill()


def link_when_ready(port):
    def attempt():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port), 10) as link:
            link.sendall(PROBE.replace(b"healthz", b"readyz"))
            return read_reply(link).status == 200

    wait_until(attempt, 10)
    return socket.create_connection(("127.0.0.1", port), 10)


@pytest.mark.parametrize("abandons", [False, True])
def test_a_full_pipe_holds_up_neither_start_nor_shutdown(abandons):
    with (
        piped("--drain-timeout", "0.2", full=True) as (process, port, _),
        link_when_ready(port) as link,
    ):
        if abandons:
            link.sendall(b"POST /v1/sort HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n")
            link.sendall(b"Content-Length: 3\r\n\r\n")
            assert link.recv(12) == b"HTTP/1.1 100"
        process.terminate()
        assert process.wait(5) == 0


@pytest.mark.parametrize("blocking", [True, False])
def test_each_line_is_written_whole_or_counted(blocking):
    count = 3000
    with (
        piped("--log-level", "debug", blocking=blocking) as (process, port, pipe),
        link_when_ready(port) as link,
    ):
        for _ in range(count):
            link.sendall(PROBE.replace(b"healthz", b"x" * 100))
            assert read_reply(link).status == 404
        link.sendall(PROBE.replace(b"healthz", b"metrics"))
        dropped = int(
            re.search(rb"\nargsortd_log_lines_dropped_total (\d+)", read_reply(link).body)[1]
        )
        text = b""
        while select.select([pipe], [], [], 0.3)[0]:
            text += pipe.read(MIB)
        process.terminate()
        lines = (text + pipe.read()).splitlines()
        log = [json.loads(line) for line in lines if not line.startswith(b"Try: ")]
        assert 0 < dropped == count - sum(line.get("status") == 404 for line in log)
        assert log[-1]["message"] == "draining 0 jobs"


def test_a_fatal_error_waits_for_a_late_reader():
    with piped("--token-file", "/nonexistent", full=True) as (process, _, pipe):
        time.sleep(0.7)
        assert "cannot read --token-file" in json.loads(pipe.read())["message"]
        assert process.wait(5) == 1
