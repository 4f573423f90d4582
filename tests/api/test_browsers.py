"""--cors-origin, on the wire. tests/browser has a real browser's view of it."""

import pytest

from support.daemon import Daemon

ALLOW = "Access-Control-Allow-Origin"


def preflight(daemon, origin, path="/v1/sort"):
    headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    return daemon.call("OPTIONS", path, None, headers)


@pytest.mark.parametrize(
    "setting",
    [
        "https://a.example,http://b.example:81",
        " HTTPS://A.example:443/ , http://b.example:81/,",
        "http://b.example:81 https://a.example",
    ],
)
def test_only_the_named_origins(setting, tmp_path):
    (tmp_path / "token").write_text("secret")
    flags = ["--cors-origin", setting, "--token-file", tmp_path / "token"]
    with Daemon("--engine", "cpu", *flags) as daemon:
        for origin in ("https://a.example", "http://b.example:81"):
            replies = [
                preflight(daemon, origin),
                daemon.post("sort", [], headers={"Origin": origin}),
            ]
            assert [(each.status, each.getheader(ALLOW)) for each in replies] == [
                (204, origin),
                (401, origin),
            ]
        for origin in ("http://a.example", "https://a.example.org", "http://b.example", "null"):
            refusal = preflight(daemon, origin)
            assert refusal.status == 403 and f'"{origin}"' in refusal.detail
            reply = daemon.call("GET", "/healthz", None, {"Origin": origin})
            assert refusal.getheader(ALLOW) is reply.getheader(ALLOW) is None
            assert reply.getheader("Vary") == "Origin"


def test_any_origin():
    with Daemon("--engine", "cpu", "--cors-origin", "*") as daemon:
        assert preflight(daemon, "https://a.example", "/nowhere").getheader(ALLOW) == "*"
        assert daemon.call("OPTIONS", "/v1/sort").status == 405
        assert daemon.metric("requests_total", status=204) == 1
        assert daemon.metric("jobs_total") == 0


def test_it_is_off_by_default(cpu):
    reply = preflight(cpu, "https://a.example")
    assert (reply.status, reply.getheader(ALLOW)) == (405, None)


@pytest.mark.parametrize(
    "origin, host, site, on_loopback, elsewhere",
    [
        (None, "node", None, 200, 200),
        ("http://127.0.0.1:8080", "127.0.0.1:8080", "same-origin", 200, 200),
        ("http://localhost:5173", "localhost:8080", "same-site", 200, 200),
        ("http://[::1]:8080", "[::1]:8080", None, 200, 200),
        ("https://named.example", "localhost", "cross-site", 200, 200),
        ("http://node:8080", "node:8080", None, 403, 200),  # a name that is pointed at loopback
        ("http://127.0.0.1.example", "127.0.0.1.example", None, 403, 200),
        ("https://other.example", "localhost", "cross-site", 403, 403),
        ("http://other.example", "node:8080", None, 403, 403),
        ("null", "node", None, 403, 403),
        (None, "localhost", "cross-site", 403, 403),
    ],
)
def test_which_pages_may_run_jobs(listeners, origin, host, site, on_loopback, elsewhere):
    given = {"Origin": origin, "Host": host, "Sec-Fetch-Site": site}
    headers = {name: value for name, value in given.items() if value}
    replies = [each.post("argsort", [2, 1], "text/plain", headers) for each in listeners]
    assert [reply.status for reply in replies] == [on_loopback, elsewhere]
    assert all("--cors-origin" in reply.detail for reply in replies if reply.status == 403)


@pytest.fixture(scope="module")
def listeners():
    flags = "--engine", "cpu", "--cors-origin", "https://named.example"
    with Daemon(*flags) as loopback, Daemon(*flags, "--listen", "0.0.0.0:0") as anywhere:
        yield loopback, anywhere
