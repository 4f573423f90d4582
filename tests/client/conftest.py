import pytest

import argsortd


@pytest.fixture(params=["daemon", "local"])
def client(request):
    return argsortd.Client(
        "local:" if request.param == "local" else request.getfixturevalue("cpu").url
    )
