import json
import os
import re
import subprocess

import pytest

import argsortd
from support.daemon import BUILD, ROOT, Daemon
from support.faults import Faults

NO_DRIVER = {"VK_ICD_FILENAMES": os.devnull, "VK_DRIVER_FILES": os.devnull}


def run(*flags, program=BUILD / "argsortd", **env):
    command = [program, "--listen", "127.0.0.1:0", *flags]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, env={**os.environ, **env}
    )


def info(daemon):
    return json.loads(daemon.call("GET", "/v1/info").body)


def test_every_flag_is_documented():
    flags = set(re.findall(r"^  (--[a-z-]+)", run("--help").stdout, re.M))
    assert "--max-body" in flags
    assert flags <= set(re.findall("--[a-z-]+", (ROOT / "docs/operations.md").read_text()))


def test_flags_override_the_environment():
    env = {"ARGSORTD_MAX_BODY": "1.5Gi", "ARGSORTD_MAX_KEYS": "5", "ARGSORTD_ENGINE": "CPU"}
    with Daemon("--max-keys=2k", env={**env, "ARGSORTD_MEMORY": ""}) as daemon:
        limits = info(daemon)["limits"]
        assert (limits["max_body"], limits["max_keys"], info(daemon)["engine"]) == (
            3 << 29,
            2048,
            "cpu",
        )


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--max-bod 1M", "unknown flag"),
        ("--max-body", "needs a value"),
        ("--device --require-gpu", "needs a value"),
        ("--max-body 1X", "--max-body is"),
        ("--max-keys 4G", "2147483647"),
        ("--memory -1", "--memory is"),
        ("--drain-timeout 5m", "seconds"),
        ("--engine gpu", "auto|vulkan|cpu"),
        ("--engine cpu --require-gpu", "contradicts"),
        ("--tls-cert x", "together"),
        (f"--tls-cert {__file__} --tls-key {__file__}", "PEM"),
        ("--token-file /nonexistent", "No such file"),
        (f"--token-file {os.devnull}", "empty"),
        ("--public-metrics", "--admin-listen"),
        ("--cors-origin app.example", '"app.example"'),
        ("--cors-origin https://a.example,https://b.example/app", "no path"),
        ("--cors-origin https://*.example", "wildcard"),
        ("--listen 8080", "HOST:PORT"),
        ("--listen 127.0.0.1:99999", "HOST:PORT"),
        ("--device nonesuch", "--list-devices"),
    ],
)
def test_a_bad_setting_is_named(flags, words):
    result = run(*flags.split())
    assert result.returncode in (1, 2) and words in result.stderr, result.stderr


def test_there_is_one_version(cpu):
    version = argsortd.__version__
    assert run("--version").stdout == f"argsortd {version}\n"
    assert info(cpu)["version"] == version and cpu.metric("build_info", version=version) == 1


def test_with_no_driver():
    with Daemon(env=NO_DRIVER) as daemon:
        assert info(daemon)["device"] is None and "no hardware GPU" in daemon.text()
        assert daemon.post("argsort", [2, 1]).getheader("Argsortd-Engine") == "cpu"
    for flags in (["--require-gpu"], ["--engine", "vulkan"]):
        result = run(*flags, **NO_DRIVER)
        assert result.returncode == 1 and "no hardware GPU was found; " in result.stderr


def test_a_daemon_that_requires_a_gpu_names_the_setting_that_serves_without():
    said = run(ARGSORTD_REQUIRE_GPU="true", **NO_DRIVER).stderr
    name, value = re.search(r"set (\w+)=(\w+) .*/etc/default/argsortd\)", said).groups()
    with Daemon(env={"ARGSORTD_REQUIRE_GPU": "true", name: value, **NO_DRIVER}) as daemon:
        assert daemon.json("argsort", [2, 1]) == {"indices": [1, 0]}


def test_a_software_device_is_never_passed_off_as_a_gpu():
    assert re.search(r"^\d+: llvmpipe .*\(cpu, ", run("--list-devices").stdout, re.M)
    assert run("--device", "llvmpipe", "--require-gpu").returncode == 1
    with Daemon("--device", "llvmpipe") as daemon:
        assert info(daemon)["device"]["type"] == "cpu"
        assert daemon.post("argsort", list(range(500000))).getheader("Argsortd-Engine") == "cpu"


def test_auto_keeps_small_jobs_and_gives_a_gpu_large_ones(tmp_path):
    with Faults(tmp_path, "discrete").daemon("--require-gpu") as daemon:
        replies = [daemon.post("argsort", [[2, 1] * 100] * rows) for rows in (1, 2000)]
        assert [reply.getheader("Argsortd-Engine") for reply in replies] == ["cpu", "vulkan"]


def test_a_damaged_pipeline_cache_is_replaced(tmp_path):
    (tmp_path / "cache").write_bytes(b"junk" * 100)
    with Daemon("--engine", "vulkan", "--pipeline-cache", tmp_path / "cache") as daemon:
        assert daemon.json("argsort", [2, 1])["indices"] == [1, 0]
    assert b"junk" not in (tmp_path / "cache").read_bytes()


@pytest.mark.client
def test_install(tmp_path):
    make = ["make", "-C", ROOT, "install", f"BUILD={BUILD}", f"DESTDIR={tmp_path}", "PREFIX=/opt"]
    subprocess.run([*make, "--assume-old=all"], check=True)
    assert run("--version", program=tmp_path / "opt/bin/argsortd").stdout.startswith("argsortd 1.")
