import pytest

from support.daemon import Daemon
from support.flights import read_flights

# A device takes a sanitizer three times as long to start. So of the slow tests, CI sanitizes only
# those that make the daemon unwind: all their cases, or the first of each.
ALL_CASES = {"test_allocation_failures", "test_region_misuse"}
FIRST_CASES = {"test_device_faults", "test_device_tables"}


def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.path.parent.name == "client":
            item.add_marker("client")
        if "faults" in item.fixturenames:  # so it starts a device of its own
            item.add_marker("slow")
        is_first_case = item.path.stem in FIRST_CASES and item.function not in seen
        if item.get_closest_marker("slow") and not (is_first_case or item.path.stem in ALL_CASES):
            item.add_marker("plain")
        seen.add(item.function)
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("daemon") == "cpu":
            item.add_marker("cpu_only")


@pytest.fixture(scope="session")
def cpu():
    """For tests of the wire, where the engine makes no difference."""
    with Daemon("--engine", "cpu") as daemon:
        yield daemon


@pytest.fixture(scope="session")
def vulkan():
    with Daemon("--engine", "vulkan") as daemon:
        yield daemon


@pytest.fixture(params=["cpu", "vulkan"])
def daemon(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def flights():
    return read_flights()
