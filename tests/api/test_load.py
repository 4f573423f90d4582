"""deploy/load.py"""

import io
import itertools
import json
import os
import pty
import re
import subprocess
import sys
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from load import parse_options
from loading import steps as stepping
from loading.jobs import make_jobs
from loading.progress import Progress
from support.daemon import ROOT, Daemon, reserved_port, wait_until
from support.standin import relay, standin

pytestmark = pytest.mark.client


@pytest.fixture
def load(tmp_path):
    def run(url, flags):
        command = [sys.executable, ROOT / "deploy/load.py", "--url", url, "--json", "steps.json"]
        status = subprocess.run(
            [*command, "--seconds", "0.7", *flags.split()], cwd=tmp_path, timeout=120
        ).returncode
        return status, json.loads((tmp_path / "steps.json").read_text())["steps"]

    return run


@pytest.mark.slow
def test_a_mixed_sweep(vulkan, load, tmp_path):
    flags = "--mixed --format raw npy json arrow --shape 9 4x~50 --connections 1 4 --processes 2"
    status, steps = load(vulkan.url, f"{flags} --plot curve.png")
    assert status == 0 and [step["connections"] for step in steps] == [1, 4]
    for step in steps:
        assert (
            not step["errors"] and step["p50_ms"] <= step["p99_ms"] and step["jobs_per_batch"] >= 1
        )
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_log_gets_a_line_of_progress_every_ten_seconds():
    log = io.StringIO()
    progress = Progress(log, "step 2 of 3", 25)
    for tick in range(64):
        progress.show(tick / 2, 100 * tick)
    progress.close()
    assert log.getvalue() == (
        "step 2 of 3: 10 of 25 s, 2,000 answered\n"
        "step 2 of 3: 20 of 25 s, 4,000 answered\n"
        "step 2 of 3: awaiting the last replies, 6,000 answered\n"
    )


@pytest.mark.parametrize("columns", [80, 20])
def test_a_terminal_gets_one_line_of_progress_which_is_wiped(cpu, columns):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    command = [sys.executable, ROOT / "deploy/load.py", "--url", cpu.url]
    command += ["--seconds", "0.7", "--connections", "1", "2"]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, timeout=120)
    os.close(terminal)
    shown = ""
    with open(screen, "rb", 0) as stream, suppress(OSError):  # EIO is a terminal's end of file
        while part := stream.read(4096):
            shown += part.decode()

    assert run.returncode == 0 and "\n" not in shown
    assert set(re.findall(r"\rstep (\d) of 2: ", shown)) == {"1", "2"}
    line = ""
    for text in shown.split("\r"):
        line = text + line[len(text) :]
    assert line.isspace() and len(line) < columns and shown.endswith("\r")
    assert run.stdout.startswith(b"connections") and not re.search(rb"step|\r", run.stdout)


def test_the_first_of_several_tokens_is_sent(load, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    (tmp_path / "tokens").write_text("\nsesame\r\nbarley\n")
    with Daemon("--engine", "cpu", "--token-file", tmp_path / "token") as daemon:
        status, (step,) = load(daemon.url, "--shared --token-file tokens --connections 1")
    assert status == 0 and not step["errors"]


def test_sorts_with_a_limit(cpu, load):
    status, (step,) = load(cpu.url, "--mixed --shape 3x20 --route sort --limit 5 --connections 2")
    assert status == 0 and not step["errors"]


def test_an_empty_row_has_no_median(load, cpu):
    flags = "--route quantile --format raw json arrow --shape 50x~1 --connections 1"
    status, (step,) = load(cpu.url, flags)
    assert status == 0 and not step["errors"]


@pytest.mark.slow
def test_shared_memory_with_a_token(load, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    flags = "--shared --mixed --token-file token --connections 3"
    with Daemon("--engine", "cpu", "--token-file", tmp_path / "token") as daemon:
        for more in (
            "--format raw npy json arrow",
            "--route sort --format raw arrow --shape 9 4x~50",
        ):
            status, (step,) = load(daemon.url, f"{flags} {more}")
            assert status == 0 and not step["errors"]


def test_sharing_memory_takes_none_of_a_steps_time(load):
    def slowly(request):
        time.sleep(1 if request.path == "/v1/info" else 0)
        return relay(daemon, request)

    with Daemon("--engine", "cpu") as daemon, standin(slowly, slowly) as url:
        status, (step,) = load(url, "--shared --connections 1 --rate 10")
    assert status == 0 and not step["errors"]


@pytest.mark.parametrize("most, cause", [("0", "does not share"), ("4K", "refused the memory")])
def test_shared_memory_that_cannot_be_had(most, cause):
    with Daemon("--engine", "cpu", "--max-shared", most) as daemon:
        command = [sys.executable, ROOT / "deploy/load.py", "--url", daemon.url, "--shared"]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 2 and cause in run.stderr and not run.stdout


def test_latency_counts_from_the_scheduled_time(load):
    with standin(lambda _: (time.sleep(0.05), (200, bytes(4)))[1]) as url:
        _, (step,) = load(url, "--shape 1 --rate 100 --connections 1")
    assert step["p99_ms"] > 400 and any("unsent" in cause for cause in step["errors"])


@pytest.mark.parametrize(
    "cpu_used, demand, daemon_seconds, takes_turns, verdict",
    [
        pytest.param(0.9, 0.9, 9, False, True, id="a whole core"),
        pytest.param(0.2, 1.1, 1, False, True, id="kept off the cores"),
        pytest.param(0.2, 2.5, 9, False, False, id="kept off them by a saturated daemon"),
        pytest.param(0.6, 0.6, 1, True, True, id="slower than the daemon, turn by turn"),
        pytest.param(0.6, 0.6, 1, False, False, id="time to spare"),
        pytest.param(0.1, 0.1, 1, True, False, id="a slow network"),
    ],
)
def test_what_counts_as_the_bottleneck(cpu_used, demand, daemon_seconds, takes_turns, verdict):
    total = stepping.Tally()
    total.add(stepping.Tally([5], answered=1, cpu=cpu_used, demand=demand))
    total.add(stepping.Tally([5], answered=1))
    assert total.is_bottleneck(daemon_seconds, takes_turns) is verdict


@pytest.mark.parametrize("stage, verdict", [("upload", True), ("queue", False)])
def test_a_step_that_waits_for_cores(monkeypatch, stage, verdict):
    """The clocks are scripted: no CPU time, a long wait for a core, and a long stage."""
    waits, sums = itertools.count(0, 1e6), itertools.count(0, 1e6)
    monkeypatch.setattr(stepping, "run_queue_seconds", lambda: next(waits))
    monkeypatch.setattr(time, "process_time", lambda: 0)

    def metrics(_):
        return 200, f'argsortd_stage_seconds_sum{{stage="{stage}"}} {next(sums)}\n'.encode()

    with standin(lambda _: (200, bytes(4)), metrics) as url:
        flags = f"--url {url} --shape 1 --seconds 0.7 --processes 2"
        monkeypatch.setattr(sys, "argv", ["load.py", *flags.split()])
        options, progress = parse_options(), Progress(io.StringIO(), "step", 1)
        step = stepping.run_step(options, make_jobs(options), 4, None, progress)
    assert not step.errors and step.load_is_bottleneck is verdict


def test_the_wait_for_a_core_and_the_daemons_time_are_read(cpu, monkeypatch):
    def contend(core):
        os.sched_setaffinity(0, [core])
        before = stepping.run_queue_seconds()
        return wait_until(
            lambda: np.sort(np.random.rand(10**6)).size and stepping.run_queue_seconds() - before
        )

    with ThreadPoolExecutor(2) as threads:
        assert min(threads.map(contend, [min(os.sched_getaffinity(0))] * 2)) > 0

    monkeypatch.setattr(sys, "argv", ["load.py", "--url", cpu.url])
    cpu.ok("sort", list(range(1000)))
    assert wait_until(lambda: stepping.daemon_counts(parse_options())[2]) > 0


def test_a_wrong_answer_fails_the_run(load):
    with standin(lambda _: (200, np.arange(1024, dtype="<u4").tobytes())) as url:
        assert load(url, "--connections 1")[0] == 1


def test_so_does_no_answer(load):
    assert load(f"127.0.0.1:{reserved_port()}", "--connections 1 2")[0] == 2
