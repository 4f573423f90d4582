"""Routes, framing, access, logs and metrics."""

import json
import re
import socket
import ssl
import urllib.request

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import argsortd
from support.certificates import make_certificate
from support.daemon import RAW, ROOT, Daemon, npy_bytes, read_reply, wait_until
from support.orders import stable_order, tricky_keys


def send(daemon, text):
    with socket.create_connection(("127.0.0.1", daemon.port)) as link:
        link.sendall(text.encode("latin-1"))
        return read_reply(link)


def test_unknown_routes_methods_and_formats(cpu):
    assert cpu.call("GET", "/v2/argsort").status == 404
    for method, path, allowed in (("GET", "/v1/sort", "POST"), ("POST", "/healthz", "GET, HEAD")):
        reply = cpu.call(method, path)
        assert (reply.status, reply.getheader("Allow")) == (405, allowed)
    assert cpu.call("HEAD", "/readyz").status == 200
    assert "text/csv" in cpu.post("sort", "1,2", "text/csv").detail
    assert cpu.post("sort", "[1]", headers={"Content-Encoding": "br"}).status == 415
    assert cpu.post("sort", "[1]", engine="vulkan").getheader("Retry-After") == "1"


@pytest.mark.parametrize(
    "kind",
    ["Application/JSON ; charset=UTF-8", "text/plain", "application/x-www-form-urlencoded", ""],
)
def test_what_clients_call_json(cpu, kind):
    reply = cpu.post("argsort", "[2,1]", kind)
    assert (reply.getheader("Content-Type"), reply.body) == (
        "application/json",
        b'{"indices":[1,0]}\n',
    )


def test_query_strings(cpu):
    job = b'{"columns":{"a b&":[1,2]}}'
    assert (
        b"[1,0]"
        in cpu.call("POST", "/v1/argsort?&by=a+b%26&&order=DESC&order=descending&", job).body
    )
    for query in ("limit", "limit=", "limit=1%00", "limit=1.5", "order=up", "=1", "limit%00=1"):
        assert cpu.call("POST", f"/v1/argsort?{query}", b"[1]").status == 400, query
    assert "limit" in cpu.post("rank", "[1]", limit=1).detail
    assert "values" in cpu.post("argsort", {"keys": [1], "values": [1]}).detail


def test_a_connection_outlives_refusals_and_chunked_uploads(daemon):
    keys, connection = tricky_keys("int32", 60000), daemon.connect()
    connection.connect()
    first = connection.sock
    for query, status in (
        ("dtype=int32", 200),
        ("dtype=nope", 400),
        ("dtype=int32&cols=7", 400),
    ) * 2:
        pieces = [piece.tobytes() for piece in np.array_split(keys.view("u1"), 7)]
        body = iter(pieces) if "int32" in query else keys.tobytes()
        connection.request("POST", f"/v1/argsort?{query}", body, {"Content-Type": RAW})
        reply = read_reply(connection)
        assert reply.status == status and connection.sock is first
        if status == 200:
            assert_array_equal(np.frombuffer(reply.body, "<u4"), stable_order(keys))
    connection.close()


@pytest.mark.parametrize(
    ("headers", "statuses"),
    [
        ("Content-Length: 3\r\nContent-Length: 4", {400}),
        ("Content-Length: 3\r\nTransfer-Encoding: chunked", {400}),
        # A newer libmicrohttpd refuses this itself, with 501, before the daemon sees it.
        ("Transfer-Encoding: gzip", {400, 501}),
    ],
)
def test_ambiguous_framing_ends_the_connection(cpu, headers, statuses):
    reply = send(cpu, f"POST /v1/sort HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n[1]")
    assert reply.status in statuses and reply.will_close


def test_a_reply_names_its_engine_and_times(daemon):
    reply = daemon.post("argsort", "[2,1]")
    assert (
        reply.getheader("Argsortd-Engine")
        == json.loads(daemon.call("GET", "/v1/info").body)["engine"]
    )
    assert re.fullmatch(
        r"queue;dur=\d+\.\d{3}, sort;dur=\d+\.\d{3}", reply.getheader("Server-Timing")
    )


def test_the_log_has_ids_but_no_keys_tokens_or_raw_text(tmp_path):
    (tmp_path / "token").write_text("  the-secret-token\r\n")
    good = {"Authorization": "bearer the-secret-token"}
    with Daemon(
        "--engine", "cpu", "--token-file", tmp_path / "token", "--log-level", "debug"
    ) as daemon:
        for wrong in (
            "",
            "Bearer the-secret",
            "Bearer " + "the-secret-token" * 2,
            "the-secret-token",
        ):
            reply = daemon.post("sort", "[1]", headers={"Authorization": wrong})
            assert (reply.status, reply.getheader("WWW-Authenticate")) == (401, "Bearer")
        paths = ("/healthz", "/readyz", "/metrics", "/v1/info", "/openapi.json")
        assert [daemon.call("GET", path).status for path in paths] == [200, 200, 401, 401, 401]

        assert daemon.post("sort", '["private-key",1]', headers=good).status == 400
        assert daemon.post("sort", "[7654321]", headers=good, dtype="int8").status == 400
        odd = daemon.post(
            "sort", "[1]", headers={**good, "X-Request-Id": 'a"b'}, order=b'\n"\xff\x1b'
        )
        assert "\\x0a\\x22\\xff\\x1b" in odd.detail
        assert re.fullmatch("[0-9a-f]{16}", odd.getheader("X-Request-Id"))
        mine = daemon.post("sort", "[1]", headers={**good, "X-Request-Id": "trace-7"})
        assert mine.getheader("X-Request-Id") == "trace-7"
        (line,) = wait_until(
            lambda: [each for each in daemon.log() if each.get("request_id") == "trace-7"]
        )
        assert (line["route"], line["status"], line["keys"]) == ("/v1/sort", 200, 1)
        assert not re.search("secret|private|7654321", daemon.text())


@pytest.mark.parametrize("host, warned", [("127.0.0.1", False), ("0.0.0.0", True)])
def test_listening_widely_with_no_token_is_warned_of(host, warned):
    with Daemon("--engine", "cpu", "--listen", f"{host}:0") as daemon:
        assert ("no --token-file" in daemon.text()) == warned


def test_tls(tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    for path, text in zip((key, cert), make_certificate(), strict=True):
        path.write_text(text)
    with Daemon("--engine", "cpu", "--tls-cert", cert, "--tls-key", key) as daemon:
        keys, client = tricky_keys("int64", 500000), argsortd.Client(daemon.url, cafile=str(cert))
        assert_array_equal(client.argsort(keys), stable_order(keys))
        assert client.argsort(keys[:0]).size == 0
        with pytest.raises(argsortd.RequestError, match="limit"):
            client.argsort(keys, limit=-1)
        with pytest.raises(argsortd.RequestError, match="certificate"):
            argsortd.Client(daemon.url).argsort([1])
        context = ssl.create_default_context(cafile=cert)
        assert urllib.request.urlopen(f"{daemon.url}/healthz", context=context).status == 200


def test_a_unix_socket_is_taken_over_only_when_stale(tmp_path):
    path = tmp_path / "socket"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    with Daemon("--engine", "cpu", "--listen", f"unix:{path}"):
        with pytest.raises(AssertionError, match="in use"):
            Daemon("--engine", "cpu", "--listen", f"unix:{path}")
        keys, client = tricky_keys("int64", 500000), argsortd.Client(f"unix:{path}")
        assert_array_equal(client.argsort(keys), stable_order(keys))
        with pytest.raises(argsortd.RequestError, match="limit"):
            client.argsort(keys, limit=-1)
    assert not path.exists()


def test_metrics_count_what_happened():
    with Daemon("--engine", "vulkan") as daemon:
        assert (
            daemon.metric("vulkan_batches_total") == daemon.metric("vulkan_dispatches_total") == 0
        )
        daemon.ok("argsort", [3, 1, 2])
        daemon.ok("rank", [[1], [2, 3]], engine="cpu")
        daemon.post("argsort", "[")
        wait_until(lambda: daemon.metric("jobs_in_flight") == 0)
        assert [daemon.metric("jobs_total", engine=each) for each in ("vulkan", "cpu")] == [1, 1]
        assert daemon.metric("keys_total") == 6
        assert daemon.metric("requests_total", route="/v1/argsort", status=400) == 1
        assert daemon.metric("stage_seconds_count", stage="sort") == 2
        assert daemon.metric("vulkan_batches_total") == daemon.metric("vulkan_batch_jobs_sum") == 1
        assert daemon.metric("device_info") == daemon.metric("vulkan_up") == 1
        assert daemon.metric("memory_used_bytes") == 0


def test_the_description_matches_the_daemon(cpu):
    description, info = (
        json.loads(cpu.call("GET", path).body) for path in ("/openapi.json", "/v1/info")
    )
    parameters = description["components"]["parameters"]
    assert description["info"]["version"] == info["version"]
    assert parameters["dtype"]["schema"]["items"]["enum"] == info["dtypes"]
    assert cpu.post("sort", "[]", nope=1).detail.endswith(", ".join(parameters))
    for path, (method,) in description["paths"].items():
        query = {"/v1/quantile": "?q=1", "/v1/search": "?among=0"}.get(path, "")
        assert cpu.call(method.upper(), path + query, b"[]").status == 200


@pytest.mark.parametrize(
    "header",
    [
        "Content-Length : %d",
        "Content-Length\t: %d",
        "Content-Length:\r\n %d",
        "X: y\r\n Content-Length: %d",
        "X: y\rContent-Length: %d",
        "X: %d\r\nTransfer-Encoding : chunked",
    ],
    ids=repr,
)
def test_a_malformed_header_cannot_hide_a_request(cpu, header):
    inner = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
    with socket.create_connection(("127.0.0.1", cpu.port), 10) as link:
        head = f"POST /v1/argsort HTTP/1.1\r\nHost: x\r\n{header % len(inner)}\r\n\r\n"
        link.sendall((head + inner).encode())
        replies = link.makefile("rb").read()
    assert replies.startswith(b"HTTP/1.1 400") and replies.count(b"HTTP/1.1 ") == 1


@pytest.mark.parametrize("count, status", [(1024, 200), (1025, 413), (2000, 413), (9000, 414)])
def test_a_long_query_is_served_or_refused_at_once(cpu, count, status):
    query = "&".join(f"q={each!r}" for each in np.linspace(0, 1, count).tolist())
    with socket.create_connection(("127.0.0.1", cpu.port), 10) as link:
        link.sendall(
            f"POST /v1/quantile?{query} HTTP/1.1\r\nHost:x\r\nContent-Length:3\r\n\r\n[1]".encode()
        )
        reply = read_reply(link)
    assert reply.status == status
    assert status != 200 or json.loads(reply.body) == {"quantiles": [1] * count}


@pytest.mark.parametrize(
    "lines", ["a: b\r\n" * 3000, "Cookie: " + "a=b; " * 3000 + "\r\n"], ids=len
)
def test_too_many_headers_are_refused_at_once(cpu, lines):
    with socket.create_connection(("127.0.0.1", cpu.port), 10) as link:
        link.sendall(f"GET /healthz HTTP/1.1\r\nHost: x\r\n{lines}\r\n".encode())
        assert link.recv(12) == b"HTTP/1.1 431"


def test_a_query_is_decoded(cpu):
    body = json.dumps({"columns": {"a b&=é+": [2, 1], "x": [1, 2]}})
    reply = cpu.call("POST", "/v1/argsort?&by=a+b%26=%C3%A9%2B&&%6Cimit=1&", body)
    assert json.loads(reply.body) == {"indices": [1]}


def test_problems_have_the_codes_that_the_manual_lists(cpu):
    manual = (ROOT / "docs/api.md").read_text()
    for code, reply in {
        "invalid_data": cpu.post("argsort", "[1,"),
        "invalid_option": cpu.post("argsort", [1], order="up"),
        "unknown_column": cpu.post("argsort", [{"a": 1}], by="b"),
        "wrong_content_type": cpu.post("argsort", npy_bytes(np.arange(4)), RAW, dtype="uint8"),
        "unknown_route": cpu.post("shuffle", [1]),
        "wrong_method": cpu.call("GET", "/v1/sort"),
        "unknown_region": cpu.post("sort", "", input="a:0:1"),
        "too_large": cpu.post("quantile", {"keys": [1], "q": [0] * 1025}),
        "unsupported_format": cpu.post("sort", "a", "text/csv"),
        "engine_unavailable": cpu.post("sort", [1], engine="vulkan"),
    }.items():
        assert reply.code == code and re.search(rf"^\| {reply.status} \| `{code}` ", manual, re.M)
