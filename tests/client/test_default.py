"""With no URL, the choice between a daemon at the default address and the library."""

import socket
import time

import pytest

import argsortd
from argsortd import _default, _settings
from argsortd._common import tuning
from argsortd._local import backend, library
from support.daemon import Daemon, reserved_port, wait_until
from support.standin import standin

LOCAL = argsortd.Client("local:", engine="cpu")


@pytest.fixture
def default_at(monkeypatch):
    """Puts the default address at a URL, of which nothing is known yet."""
    monkeypatch.delenv("ARGSORTD_URL", raising=False)
    monkeypatch.delenv("ARGSORTD_TOKEN", raising=False)

    def default_at(url):
        monkeypatch.setattr(_default, "DAEMON_URL", url)
        monkeypatch.setattr(_settings, "DAEMON_URL", url)
        monkeypatch.setattr(_settings, "default", _default.Default())

    return default_at


def deaf_url():
    return f"http://127.0.0.1:{reserved_port()}"


def test_the_default_is_a_daemon_that_answers(default_at, cpu):
    default_at(cpu.url)
    before = cpu.metric("jobs_total")
    assert argsortd.sort([2, 1]) == [1, 2] and argsortd.info()["url"] == cpu.url
    wait_until(lambda: cpu.metric("jobs_total") > before)


@pytest.mark.parametrize(
    "reply",
    [
        (200, b"<html>"),
        (200, b'{"version": "1"}'),
        (200, b'["version", "engine", "dtypes"]'),
        (200, b"[" * 100_000),
        (401, b'{"code": "denied", "status": 401}'),
        (404, b"\xff"),
        b"SSH-2.0-Other\r\n\r\n",
        None,
    ],
    ids=lambda reply: str(reply)[:40],
)
def test_another_program_is_only_asked_what_it_is(default_at, reply):
    requests = []

    def answer(request):
        requests.append((request.command, request.path))
        return reply

    with standin(answer, answer) as url:
        default_at(url)
        assert argsortd.sort([2, 1]) == [1, 2] and argsortd.info()["url"] == "local:"
    assert requests == [("GET", "/v1/info")]


def test_a_program_that_never_answers_is_asked_once(default_at, monkeypatch):
    monkeypatch.setattr(tuning, "PROBE_TIMEOUT", 0.05)
    monkeypatch.setattr(tuning, "PROBE_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as held:
        default_at(f"http://127.0.0.1:{held.getsockname()[1]}")
        assert argsortd.sort([2, 1]) == [1, 2] and argsortd.info()["url"] == "local:"
        held.setblocking(False)
        held.accept()[0].close()
        with pytest.raises(BlockingIOError):
            held.accept()


def test_with_nothing_listening_it_sorts_here_until_a_daemon_comes(default_at, monkeypatch, cpu):
    default_at(deaf_url())
    assert argsortd.sort([2, 1]) == [1, 2]
    monkeypatch.setattr(_default, "DAEMON_URL", cpu.url)
    assert argsortd.info()["url"] == "local:"
    later = time.monotonic() + tuning.PROBE_SECONDS
    monkeypatch.setattr(_default, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert argsortd.info()["url"] == cpu.url


def test_a_token_means_a_daemon(default_at):
    default_at(url := deaf_url())
    with pytest.raises(argsortd.Unavailable, match=url):
        argsortd.Client(token="secret", timeout=0.2).sort([2, 1])


def test_calls_stay_with_a_daemon_that_refuses_them_or_has_died(default_at, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "PROBE_SECONDS", 0)
    (tokens := tmp_path / "tokens").write_text("a-token-that-is-long-enough\n")
    address = f"127.0.0.1:{reserved_port()}"
    with Daemon("--engine", "cpu", "--listen", address, "--token-file", tokens) as daemon:
        default_at(daemon.url)
        with pytest.raises(argsortd.RequestError) as caught:
            argsortd.sort([2, 1])
        assert caught.value.status == 401
    with pytest.raises(argsortd.Unavailable, match=daemon.url):
        argsortd.Client(timeout=0.2).sort([2, 1])


@pytest.fixture
def library_at(monkeypatch):
    """As if it were at this path, or None, and not yet loaded."""

    def library_at(path):
        monkeypatch.setattr(library, "find_library", lambda: path)
        monkeypatch.setattr(_default, "find_library", lambda: path)
        monkeypatch.setattr(backend, "load_library", library.load_library.__wrapped__)
        monkeypatch.setattr(backend, "local_backend", backend.local_backend.__wrapped__)

    return library_at


def test_the_client_alone_needs_a_daemon(default_at, library_at, monkeypatch, cpu):
    library_at(None)
    monkeypatch.setattr(tuning, "FIRST_CONTACT", 0.2)
    with pytest.raises(argsortd.Unavailable, match="client alone"):
        LOCAL.sort([2, 1])
    default_at(url := deaf_url())
    with pytest.raises(argsortd.Unavailable, match=f"{url}.*make run"):
        argsortd.sort([2, 1])
    monkeypatch.setattr(_default, "DAEMON_URL", cpu.url)
    assert argsortd.sort([2, 1]) == [1, 2]


def test_a_library_that_cannot_be_loaded_is_explained(library_at, tmp_path):
    (path := tmp_path / "libargsortd.so").touch()
    library_at(str(path))
    with pytest.raises(argsortd.Unavailable, match="cannot be loaded"):
        LOCAL.sort([2, 1])
