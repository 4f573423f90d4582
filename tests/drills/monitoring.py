"""Checks deploy/monitoring with promtool, and then runs it in a real Prometheus."""

import json
import math
import ssl
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import yaml
from verdict import conclude

from support.certificates import make_certificate
from support.daemon import ROOT, reserved_port, wait_until
from support.faults import Faults

FOLDER = ROOT / "deploy" / "monitoring"
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    .replace("$instance", ".*")
    .replace("$__rate_interval", "1m")
    for panel in json.loads((FOLDER / "dashboard.json").read_text())["panels"]
    for target in panel.get("targets", ())
}


def promtool(*arguments):
    return subprocess.run(["promtool", *arguments], cwd=FOLDER).returncode == 0


def soon(condition):
    with suppress(AssertionError):
        return wait_until(condition, 30)
    return False


@contextmanager
def prometheus(folder, target):
    """Runs the shipped configuration at a quicker pace, and yields a way to call its API."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{reserved_port()}"

    def ask(route, **options):
        url = f"http://{address}/api/v1/{route}?{urlencode(options)}"
        return json.load(urllib.request.urlopen(url))["data"]

    def has_scraped():
        with suppress(OSError):
            return ask("query", query="up == 1")["result"]

    flags = f"--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address={address}"
    command = ["prometheus", "--log.level=error", *flags.split()]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            wait_until(has_scraped)
            yield ask
        finally:
            server.terminate()


def sort(daemon, pem):
    request = urllib.request.Request(
        f"{daemon.url}/v1/sort", b"[3,1,2]", {"Authorization": "Bearer secret"}
    )
    urllib.request.urlopen(request, context=ssl.create_default_context(cafile=pem)).read()


def blank_queries(ask):
    def draws(query):
        series = ask("query", query=query)["result"]
        return any(math.isfinite(float(each["value"][1])) for each in series)

    return [name for name, query in QUERIES.items() if not draws(query)]


def raised(ask):
    """Pending alerts count, as the unit tests cover the waits."""
    return {alert["labels"]["alertname"] for alert in ask("alerts")["alerts"]}


def watch_a_daemon(folder):
    token, pem, admin = folder / "token", folder / "both.pem", f"127.0.0.1:{reserved_port()}"
    token.write_text("secret")
    pem.write_text("".join(make_certificate()))
    flags = ("--token-file", token, "--tls-cert", pem, "--tls-key", pem, "--admin-listen", admin)
    faults, claims = Faults(folder), {}

    with (
        faults.daemon("--engine", "vulkan", "--public-metrics", *flags) as daemon,
        prometheus(folder, admin) as ask,
    ):
        soon(lambda: sort(daemon, pem) or not blank_queries(ask))
        blank = blank_queries(ask)
        claims[f"the dashboard's {len(QUERIES)} queries give numbers {blank or ''}"] = not blank

        def all_ran():
            return {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}

        claims["every rule runs"] = soon(all_ran)
        claims["a healthy daemon raises no alert"] = soon(lambda: not raised(ask))

        def expect(cause, *alerts):
            claims[f"{cause} raises {' and '.join(alerts)}"] = soon(
                lambda: raised(ask) >= set(alerts)
            )

        faults.set("no-device", "lose-submit")
        with suppress(OSError):
            sort(daemon, pem)
        expect("a lost device", "ArgsortdDeviceDown", "ArgsortdDeviceFaults")
        pem.write_text("".join(make_certificate(days=2)))
        expect("a short certificate", "ArgsortdCertificateExpiring")
        token.write_text("")
        expect("an empty token file", "ArgsortdReloadFailing")
    return claims


with tempfile.TemporaryDirectory() as scratch:
    conclude(
        {
            "the scrape configuration is valid": promtool("check", "config", "prometheus.yml"),
            "the alerts pass their unit tests": promtool("test", "rules", "alerts.test.yml"),
            **watch_a_daemon(Path(scratch)),
        }
    )
