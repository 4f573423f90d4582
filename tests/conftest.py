import pytest

from support.daemon import Daemon
from support.flights import read_flights


def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.path.parent.name == "client":
            item.add_marker("client")
        if "faults" in item.fixturenames:  # so it starts a device of its own
            item.add_marker("slow")
        if item.get_closest_marker("slow") and item.function in seen:
            item.add_marker("variant")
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
