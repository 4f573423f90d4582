"""Tokens and certificates: their files, and changing them while the daemon serves."""

import http.client
import os
import signal
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.certificates import make_certificate
from support.daemon import Daemon, read_reply, reserved_port, wait_until
from support.region import Region, share_socket

DAY = 86400


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Guarded(Daemon):
    """Its secrets are in `folder`. Its metrics are public, on a second port."""

    def __init__(self, folder, tokens="old", tls=None):
        self.folder, self.admin_port = folder, reserved_port()
        flags = ["--admin-listen", f"127.0.0.1:{self.admin_port}", "--public-metrics"]
        flags += ["--token-file", folder / "tokens"]
        flags += ["--tls-key", folder / "key", "--tls-cert", folder / "chain"] if tls else []
        self.write(tokens, tls)
        super().__init__("--engine", "cpu", "--io-threads", 2, *flags)

    def write(self, tokens=None, tls=None):
        for name, text in zip(("tokens", "key", "chain"), (tokens, *(tls or ())), strict=False):
            if text is not None:
                (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.admin_port, timeout=60)

    def connect_securely(self, *trusted):
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trust.load_verify_locations(cadata="".join(chain for _, chain in trusted))
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=trust)

    def admitted(self, *tokens):
        return [t for t in tokens if self.call("GET", "/v1/info", None, bearer(t)).status == 200]

    def hang_up(self, secrets=1):
        before = self.metric("reloads_total")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.metric("reloads_total") >= before + secrets)

    def errors(self):
        return [line["message"] for line in self.log() if line["level"] == "error"]


def sort_on(connection, token):
    connection.request("POST", "/v1/sort", b"[2,1]", bearer(token))
    assert read_reply(connection).body == b'{"keys":[1,2]}\n'


@pytest.mark.parametrize(
    "text", ["one\ntwo", "\ufeffone\r\n\r\n  two\t\r\n", "one\rtwo\r", "\n\none\ntwo\none\n"]
)
def test_token_files_as_editors_save_them(tmp_path, text):
    with Guarded(tmp_path, text) as daemon:
        assert daemon.admitted("one", "two", "on", "onetwo", "one two", "") == ["one", "two"]
        address = share_socket(daemon, bearer("one"))
        Region(address, 4096, token="two").close()
        with pytest.raises(AssertionError, match="401"):
            Region(address, 4096, token="one\ntwo")


def test_a_lone_token_may_look_like_anything(tmp_path):
    with Guarded(tmp_path, "# not #a comment\n") as daemon:
        assert daemon.admitted("# not #a comment")


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "it is empty"),
        (" \r\n", "holds no token"),
        ("# ours\nnew", "comments"),
        ("new # since May\nold", "comments"),
        ("new".encode("utf-16"), "UTF-16"),
        ("new\n" * 2**18 + "x", "1 MiB"),
        (None, "No such file"),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_a_bad_token_file_is_named_and_the_old_tokens_stay(tmp_path, text, cause):
    with Guarded(tmp_path) as daemon:
        (tmp_path / "tokens").unlink()
        daemon.write(text)
        daemon.hang_up()
        assert cause in wait_until(daemon.errors)[0]
        assert daemon.admitted("old", "new", "") == ["old"]
        assert daemon.metric("reload_failing") == 1
        with pytest.raises(AssertionError, match=cause):
            Guarded(tmp_path, text)
        daemon.write("new")
        daemon.hang_up()
        assert daemon.admitted("old", "new") == ["new"]
        assert daemon.metric("reload_failing") == 0


def test_a_bad_certificate_stays_out_and_does_not_hold_up_tokens(tmp_path):
    old, new = make_certificate(days=1), make_certificate(days=9)
    with Guarded(tmp_path, tls=old) as daemon:
        daemon.write("new", (old[0], new[1]))
        daemon.hang_up(secrets=2)
        assert "do not match" in wait_until(daemon.errors)[0]
        sort_on(daemon.connect_securely(old), "new")
        assert daemon.admitted("old") == []
        assert round((daemon.metric("certificate_expiry_seconds") - time.time()) / DAY) == 1
        daemon.write(tls=new)
        daemon.hang_up(secrets=2)
        sort_on(daemon.connect_securely(new), "new")
        assert round((daemon.metric("certificate_expiry_seconds") - time.time()) / DAY) == 9


def test_no_request_fails_while_both_rotate(tmp_path):
    pairs, stop = [make_certificate() for _ in range(2)], threading.Event()

    def keep_calling(reconnects):
        connection, seen = daemon.connect_securely(*pairs), set()
        while not (stop.is_set() and seen):
            sort_on(connection, "steady")
            seen.add(connection.sock.getpeercert(binary_form=True))
            if reconnects:
                connection.close()
        return len(seen)

    with Guarded(tmp_path, "steady", pairs[0]) as daemon, ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(keep_calling, each) for each in (False, False, True, True)]
        try:
            for turn in range(1, 40):
                daemon.write(f"turn{turn}\nsteady", pairs[turn % 2])
                daemon.hang_up(secrets=2)
                sort_on(daemon.connect_securely(pairs[turn % 2]), f"turn{turn}")
        finally:
            stop.set()
        assert [each.result() for each in callers] == [1, 1, 2, 2]
        assert daemon.metric("reloads_total", result="failed") == 0


def test_changed_files_are_noticed_as_kubernetes_swaps_them(tmp_path):
    """It points a link at a new folder, and sends no signal."""

    def publish(name, tokens, tls):
        (tmp_path / name).mkdir()
        for file, text in zip(("tokens", "key", "chain"), (tokens, *tls), strict=True):
            (tmp_path / name / file).write_text(text)
        (tmp_path / "next").symlink_to(name)
        (tmp_path / "next").replace(tmp_path / "..data")

    old, new = make_certificate(), make_certificate()
    publish("first", "old", old)
    for file in ("tokens", "key", "chain"):
        (tmp_path / file).symlink_to(f"..data/{file}")
    with Guarded(tmp_path, tls=old) as daemon:
        publish("second", "new", new)
        wait_until(lambda: daemon.metric("reloads_total", result="ok") == 2)
        sort_on(daemon.connect_securely(new), "new")
        daemon.write("wen")  # in place, and of the same size
        wait_until(lambda: daemon.admitted("new", "wen") == ["wen"])


def test_a_file_that_stays_bad_is_reported_once(tmp_path):
    with Guarded(tmp_path) as daemon:
        daemon.write("")
        wait_until(daemon.errors)
        time.sleep(2.5)
        assert len(daemon.errors()) == daemon.metric("reloads_total") == 1


def test_tokens_from_a_pipe_are_read_once(tmp_path):
    os.mkfifo(tmp_path / "tokens")
    threading.Thread(target=(tmp_path / "tokens").write_text, args=["piped"]).start()
    with Guarded(tmp_path, None) as daemon:
        daemon.hang_up()
        assert daemon.admitted("piped") and not daemon.errors()


def test_sighup_is_harmless_with_no_secrets():
    with Daemon("--engine", "cpu") as daemon, daemon.begin(8) as link:
        daemon.process.send_signal(signal.SIGHUP)
        time.sleep(0.3)
        link.sendall(bytes(8))
        assert read_reply(link).status == daemon.call("GET", "/readyz").status == 200


def test_public_metrics_open_nothing_else(tmp_path):
    with Guarded(tmp_path) as daemon:
        assert [daemon.call("GET", path).status for path in ("/metrics", "/v1/info")] == [200, 401]
        main = Daemon.connect(daemon)
        main.request("GET", "/metrics")
        assert read_reply(main).status == 401


def test_the_clients_variable_is_not_mistaken_for_a_setting(tmp_path):
    (tmp_path / "tokens").write_text("private")
    for flags in ([], ["--token-file", tmp_path / "tokens"]):
        with Daemon("--engine", "cpu", *flags, env={"ARGSORTD_TOKEN": "private"}) as daemon:
            assert ("ARGSORTD_TOKEN is set" in daemon.text()) == (not flags)
            assert "private" not in daemon.text()
