"""Which host memory the device is given, and how much. Lavapipe stands in for each driver."""

from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.daemon import RAW, wait_until
from support.faults import Faults
from support.orders import stable_order, tricky_keys
from support.region import Region, is_closed, read_answer, share_socket

pytestmark = pytest.mark.slow

MIB = 2**20
CAP = 64 * MIB
ROWS = tricky_keys("float32", (4096, 32))  # enough to be worth importing


def sort_in(region, daemon):
    reply = region.argsort(daemon, ROWS, engine="vulkan")
    assert_array_equal(region.indices(reply), stable_order(ROWS).ravel())
    return daemon.metric("vulkan_imported_bytes")


@pytest.mark.parametrize("traits, most", [(["amd"], CAP), ([], CAP + 8 * MIB)])
def test_only_amd_stages_what_would_pass_the_cap(tmp_path, traits, most):
    with Faults(tmp_path, "discrete", *traits).daemon() as daemon:
        with Region(share_socket(daemon), 8 * MIB) as late:
            with Region(share_socket(daemon), CAP) as early:
                assert [sort_in(early, daemon), sort_in(late, daemon)] == [CAP, most]
            wait_until(lambda: daemon.metric("vulkan_imported_bytes") == most - CAP)
            assert sort_in(late, daemon) == 8 * MIB
        wait_until(lambda: daemon.metric("vulkan_imported_bytes") == 0)


def test_a_failed_import_takes_no_room(tmp_path):
    faults = Faults(tmp_path, "discrete", "amd", "bad-import")
    with faults.daemon() as daemon, Region(share_socket(daemon), CAP) as region:
        assert sort_in(region, daemon) == 0


@pytest.mark.parametrize("traits, engine", [(["amd"], "cpu"), ([], "vulkan")])
def test_auto_shuns_an_amd_device_that_is_slow_to_submit(tmp_path, traits, engine):
    faults = Faults(tmp_path, "discrete", *traits)
    with faults.daemon("--threads", 1) as daemon:
        faults.set("slow")
        for _ in range(4):
            daemon.ok("argsort", [2, 1], engine="vulkan")
        faults.clear("slow")
        keys = np.tile(ROWS, (2, 1))
        with Region(share_socket(daemon), 4 * MIB) as region:
            assert region.argsort(daemon, keys).getheader("Argsortd-Engine") == engine


def test_a_device_whose_buffers_cannot_be_imported_gets_copies(tmp_path):
    faults = Faults(tmp_path, "discrete", "no-buffers")
    with faults.daemon() as daemon, Region(share_socket(daemon), 4 * MIB) as region:
        assert sort_in(region, daemon) == 0


def test_allocations_stay_within_the_devices_count(tmp_path):
    with Faults(tmp_path, "discrete", "few-slots").daemon() as daemon, ExitStack() as stack:
        regions = [stack.enter_context(Region(share_socket(daemon), MIB)) for _ in range(32)]
        assert 0 < [sort_in(region, daemon) for region in regions][-1] < 16 * MIB


@pytest.mark.parametrize("line, imported", [({}, 1), ({"direct": True}, 2)])
def test_a_region_that_only_takes_results_is_imported_only_if_asked(tmp_path, line, imported):
    faults = Faults(tmp_path, "discrete", "damage")
    with (
        faults.daemon("--engine", "vulkan") as daemon,
        Region(share_socket(daemon), MIB) as keys,
        Region(share_socket(daemon), MIB, **line) as results,
    ):
        ranges = {"input": keys.put(0, ROWS.tobytes()), "output": results.range(0, MIB)}
        reply = daemon.post("argsort", b"", RAW, dtype="float32", cols=32, **ranges)
        assert daemon.metric("vulkan_imported_bytes") == imported * MIB
        faults.set("lose-submit")
        assert daemon.post("argsort", [2, 1]).status == 503
        assert read_answer(keys.link)["code"] == "region_damaged"
        is_intact = results.result(reply, 0) == stable_order(ROWS).astype("<u4").tobytes()
        assert is_intact == (not line) == (not is_closed(results.link, 0.2))
