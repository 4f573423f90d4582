"""The status page and CORS, in Chromium. `make test-browser` runs these."""

import itertools
import json
import re
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from support.daemon import BUILD, Daemon
from support.faults import Faults
from support.standin import standin

MARKUP = '<img src=x> "GPU" 1'  # as the fault of that name has it

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    with browser.new_page(viewport={"width": 1200, "height": 900}) as tab:
        yield tab


@pytest.fixture
def page(tab):
    """A tab that must raise no error, and break no policy."""
    complaints = []
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    tab.on("console", lambda message: complaints.append(message.text))
    yield tab
    assert all("Failed to load resource" in each for each in complaints), complaints


def send(page, route, body, query=""):
    page.get_by_label("Route").select_option(route)
    page.get_by_label("Options").fill(query)
    page.get_by_label("JSON body").fill(body)
    page.get_by_role("button", name="Send").click()


def test_the_charts_follow_the_work(page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with Daemon("--engine", "vulkan") as daemon:
        page.goto(daemon.url)
        expect(page.locator("#facts")).to_contain_text("0 jobs, 0 keys")
        for title, series in [
            ("Jobs a second", "vulkan"),
            ("Keys a second", "cpu"),
            ("Mean latency", "sort"),
            ("p99 latency", "total"),
            ("Jobs in a batch", "mean"),
            ("Memory", "with pools"),
        ]:
            figure = page.locator("figure", has_text=title)
            for _ in range(300):
                for engine in ("vulkan", "cpu"):
                    daemon.ok("argsort", list(range(1000)), engine=engine)
                if re.search(rf"{series} [\d.]*[1-9]", figure.inner_text()):
                    break
                page.wait_for_timeout(100)
            else:
                pytest.fail(f"{title} never rose: {figure.inner_text()}")
            assert figure.locator("path").first.get_attribute("d")
        expect(page.locator("#facts")).to_contain_text(f"{daemon.metric('jobs_total'):.0f} jobs")
        page.screenshot(path=BUILD / "status.png", full_page=True)
    expect(page.locator("#health")).to_contain_text("out of reach")
    assert all(each.startswith(daemon.url) for each in requested)


def test_it_says_why_there_is_no_device(page):
    with Daemon("--engine", "cpu") as daemon:
        why = json.loads(daemon.call("GET", "/v1/info").body)["no_device"]
        page.goto(daemon.url)
        expect(page.locator("#facts dd").first).to_have_text(f"none: {why}")


def test_that_reason_stays_text(page):
    with Daemon("--engine", "cpu") as daemon:
        info = json.loads(daemon.call("GET", "/v1/info").body) | {"no_device": MARKUP}
        page.route("**/v1/info", lambda route: route.fulfill(json=info))
        page.goto(daemon.url)
        expect(page.locator("#facts dd").first).to_have_text(f"none: {MARKUP}")


@pytest.mark.parametrize("engine, shown", [("cpu", False), ("vulkan", True)])
def test_the_gpus_charts_need_a_device(page, engine, shown):
    with Daemon("--engine", engine) as daemon:
        page.goto(daemon.url)
        expect(page.locator("figure", has_text="Jobs a second")).to_be_visible()
        text = page.locator("#charts").inner_text()
    assert [name in text for name in ("Jobs in a batch", "vulkan", "device")] == [shown] * 3


def test_refused_jobs_are_counted_by_kind(page):
    with Daemon("--engine", "cpu", "--max-body", "1K") as daemon:
        page.goto(daemon.url)
        expect(page.locator("#facts")).to_contain_text("Refused0 requests")
        assert daemon.call("GET", "/nowhere").status == 404  # not a job
        figure, sent = page.locator("figure", has_text="Refusals"), 0
        for kind, status, body, options in [
            ("busy (503)", 503, [1], {"engine": "vulkan"}),
            ("too large (413)", 413, [1] * 1000, {}),
            ("denied (401, 403)", 403, [1], {"headers": {"Origin": "https://other.example"}}),
            ("other 4xx", 400, "[1,", {}),
        ]:
            for _ in range(300):
                assert daemon.post("sort", body, **options).status == status
                daemon.ok("sort", [2, 1])
                sent += 1
                rising = [
                    each for each in figure.locator("li").all_inner_texts() if each[-2:] != " 0"
                ]
                if len(rising) == 1 and rising[0].startswith(kind):
                    break
                page.wait_for_timeout(100)
            else:
                pytest.fail(f"{kind} never rose alone: {figure.inner_text()}")
        expect(page.locator("#facts")).to_contain_text(f"Refused{sent} requests")
        page.screenshot(path=BUILD / "status-cpu.png", full_page=True)


def test_p99_is_of_the_jobs_since_the_last_poll(page):
    # Each stage's cumulative buckets grow by these at every poll, after a history of slow jobs.
    growth = {"total": (50, 98, 100, 100), "queue": (0, 0, 0, 100), "sort": (0, 0, 0, 0)}
    polls = itertools.count()

    def metrics(route):
        poll = next(polls)
        lines = [
            f'argsortd_stage_seconds_bucket{{stage="{stage}",le="{bound}"}} {old + poll * new}'
            for stage, counts in growth.items()
            for bound, old, new in zip(
                ("1e-05", 0.001, 0.003, "+Inf"), (0, 0, 0, 9000), counts, strict=True
            )
        ]
        route.fulfill(body="\n".join(lines))

    page.route("**/metrics", metrics)
    with Daemon("--engine", "cpu") as daemon:
        page.goto(daemon.url)
        legend = page.locator("figure", has_text="p99").locator("li")
        expect(legend).to_have_text(["total 2 ms", "queue 3 ms", "sort \N{EN DASH}"])


def test_names_and_replies_stay_text_and_a_loss_shows(page, tmp_path):
    faults = Faults(tmp_path, "markup")
    with faults.daemon("--engine", "vulkan") as daemon:
        page.goto(daemon.url)
        expect(page.locator("#health")).to_have_text("ready")
        expect(page.locator("#facts")).to_contain_text(MARKUP)
        send(page, "/v1/sort", '["<b>z</b>", "<img src=x>"]', "?order=desc&limit=1")
        expect(page.locator("#reply")).to_have_text('{"keys":["<img src=x>"]}')
        expect(page.locator("#outcome")).to_contain_text(re.compile("HTTP 200 .* by vulkan"))
        send(page, "/v1/rank", "[1]", "order=<img>")
        expect(page.locator("#reply")).to_contain_text("<img>")
        assert page.locator("img, b").count() == 0

        faults.set("no-device", "lose-submit")
        daemon.post("argsort", [2, 1])
        expect(page.locator("#health")).to_contain_text("lost")
        expect(page.locator("#facts")).to_contain_text("lost; faults: 1")
        faults.clear("no-device")
        expect(page.locator("#health")).to_have_text("ready")


def test_the_policy_forbids_markup_and_other_origins(tab):
    with Daemon("--engine", "cpu", "--cors-origin", "*") as daemon:
        tab.goto(daemon.url)
        with pytest.raises(Error, match="TrustedHTML"):
            tab.evaluate("document.body.innerHTML = '<b>bold</b>'")
        with pytest.raises(Error, match="Failed to fetch"):
            tab.evaluate("url => fetch(url)", f"http://localhost:{daemon.port}/healthz")


def test_it_asks_for_the_token_and_again_once_that_is_revoked(page, tmp_path):
    (tmp_path / "token").write_text("right")
    with Daemon("--engine", "cpu", "--token-file", tmp_path / "token") as daemon:
        page.goto(daemon.url)
        for typed, prompt in (("wrong", "needs a token"), (" right ", "refused")):
            expect(page.locator("#unlock")).to_contain_text(prompt)
            expect(page.locator("#facts")).to_be_empty()
            page.locator("#token").fill(typed)
            page.keyboard.press("Enter")
        expect(page.locator("#facts")).to_contain_text("0 jobs")
        send(page, "/v1/quantile", "[1, 2]", "q=0.5")
        expect(page.locator("#reply")).to_have_text('{"quantiles":[1.5]}')
        (tmp_path / "token").write_text("another")
        expect(page.locator("#unlock")).to_be_visible()


FETCH = """async url => {
    const headers = {Authorization: "Bearer right", "X-Request-Id": "r7"};
    headers["Content-Type"] = "application/json";
    const reply = await fetch(url, {method: "POST", headers, body: "[3,1,2]"});
    const exposed = ["Argsortd-Engine", "X-Request-Id"].map(name => reply.headers.get(name));
    return [await reply.json(), ...exposed];
}"""


def test_a_cross_origin_fetch(tab, tmp_path):
    (tmp_path / "token").write_text("right")

    def site():
        return standin(None, lambda _: (200, b"<title>app</title>", {"Content-Type": "text/html"}))

    flags = ["--engine", "cpu", "--token-file", tmp_path / "token", "--cors-origin"]
    with site() as allowed, site() as other, Daemon(*flags, allowed) as daemon:
        tab.goto(allowed)
        assert tab.evaluate(FETCH, f"{daemon.url}/v1/sort") == [{"keys": [1, 2, 3]}, "cpu", "r7"]
        assert tab.evaluate(FETCH, f"{daemon.url}/v1/sort?order=up")[0]["status"] == 400
        tab.goto(other)
        with pytest.raises(Error, match="Failed to fetch"):
            tab.evaluate(FETCH, f"{daemon.url}/v1/sort")
