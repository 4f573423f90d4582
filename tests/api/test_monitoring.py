"""What deploy/monitoring names is what a daemon exports. drills/monitoring.py runs the queries."""

import json
import re
import urllib.request
from collections import defaultdict
from ssl import create_default_context
from urllib.error import HTTPError

import pytest
import yaml

from support.certificates import make_certificate
from support.daemon import ROOT, Daemon, reserved_port, wait_until

FOLDER = ROOT / "deploy" / "monitoring"
GROUPS = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
RULES = [rule for group in GROUPS for rule in group["rules"]]
RULE_TESTS = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]

# Each query, with the text that shows its labels.
QUERIES = {rule["alert"]: (rule["expr"], rule["annotations"]["summary"]) for rule in RULES} | {
    f"{panel['title']} {target['refId']}": (target["expr"], target.get("legendFormat", ""))
    for panel in PANELS
    if panel["type"] != "row"
    for target in panel["targets"]
}

SELECTOR = re.compile(r"\b(argsortd_\w+|up)\b(?:\{(.*?)\})?")
MATCHER = re.compile(r'(\w+)\s*(=~|!~|!=|=)\s*"(.*?)"')
ADDED_BY_PROMETHEUS = {"job", "instance"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The values of each label of each metric, from a daemon that has every feature on."""
    folder, admin = tmp_path_factory.mktemp("monitoring"), f"127.0.0.1:{reserved_port()}"
    token, pem = folder / "token", folder / "both.pem"
    token.write_text("secret")
    pem.write_text("".join(make_certificate()))
    flags = ("--token-file", token, "--tls-cert", pem, "--tls-key", pem, "--admin-listen", admin)
    with Daemon("--engine", "vulkan", "--public-metrics", *flags) as daemon:
        # Most routes and statuses have no series until they are first counted.
        trust = create_default_context(cafile=pem)
        for path, body in (("/v1/info", None), ("/v1/sort", b"[1]")):
            with pytest.raises(HTTPError, match="401"):
                urllib.request.urlopen(daemon.url + path, body, context=trust)

        def scrape():
            text = urllib.request.urlopen(f"http://{admin}/metrics").read().decode()
            return text.count('status="401"') == 2 and text

        text = wait_until(scrape)
    metrics = {"up": {}}
    for name, labels in re.findall(r"^(\w+)(?:\{(.*)\})? \S+$", text, re.M):
        values = metrics.setdefault(name, defaultdict(set))
        for label, _, value in MATCHER.findall(labels):
            values[label].add(value)
    return metrics


def unknown_names(exported, query, legend=""):
    """The metrics, labels and label values that it names and the daemon lacks."""
    unknown, labels = [], set(ADDED_BY_PROMETHEUS)
    for name, matchers in SELECTOR.findall(query):
        if name not in exported:
            unknown.append(name)
            continue
        labels |= set(exported[name])
        for label, operator, value in MATCHER.findall(matchers):
            pattern = value if "~" in operator else re.escape(value)
            values = exported[name].get(label, ())
            if label not in ADDED_BY_PROMETHEUS and not any(
                re.fullmatch(pattern, each) for each in values
            ):
                unknown.append(f"{label}={value}")
    named = re.findall(r"\{\{\s*(?:\$labels\.)?(\w+)", legend)
    for grouping in re.findall(r"\b(?:by|without|on|ignoring)\s*\((.*?)\)", query):
        named += re.findall(r"\w+", grouping)
    return unknown + [label for label in named if label not in labels]


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_names_only_what_is_exported(exported, name):
    query, legend = QUERIES[name]
    assert SELECTOR.search(query)
    assert unknown_names(exported, query, legend) == []


@pytest.mark.parametrize(
    ("query", "legend", "unknown"),
    [
        ("rate(argsortd_job_total[5m])", "", "argsortd_job_total"),
        ('argsortd_jobs_total{stage="sort"}', "", "stage=sort"),
        ('argsortd_jobs_total{engine!="gpu"}', "", "engine=gpu"),
        ('argsortd_requests_total{route=~"/v2/.*"}', "", "route=/v2/.*"),
        ("sum by (instance, route) (argsortd_jobs_total)", "", "route"),
        ("argsortd_jobs_total", "{{queue}}", "queue"),
        ("argsortd_jobs_total", "{{ $labels.pod }}", "pod"),
    ],
)
def test_a_wrong_name_is_noticed(exported, query, legend, unknown):
    assert unknown_names(exported, query, legend) == [unknown]


def test_each_alert_is_tested_both_firing_and_quiet():
    cases = [case for test in RULE_TESTS for case in test["alert_rule_test"]]
    tested = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert tested == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_the_manual_lists_each_alert():
    listed = re.findall(r"^\| `(Argsortd\w+)`", (ROOT / "docs" / "deploy.md").read_text(), re.M)
    assert listed == [rule["alert"] for rule in RULES]
