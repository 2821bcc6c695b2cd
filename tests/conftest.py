import os

import pytest

from oakgall import Reader
from oakgall.settings import settings
from tests.support.pages import Letter
from tests.support.processes import Fleet
from tests.support.servers import Site

os.environ["OAKGALL_DEVICE"] = "cpu"


@pytest.fixture
def configure(monkeypatch):
    """Changes settings of this process for one test."""

    def change(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"OAKGALL_{name.upper()}", str(value))
        settings.cache_clear()

    yield change
    settings.cache_clear()


@pytest.fixture(scope="session")
def letter():
    return Letter()


@pytest.fixture(scope="session")
def reader():
    return Reader(["htr"])


@pytest.fixture(scope="session")
def result(letter):
    """The letter through all six stages, with every image kept."""
    return next(Reader(formats=["enhanced", "binarized"]).read(letter.jpeg))


@pytest.fixture(scope="session")
def site():
    with Site() as server:
        yield server


@pytest.fixture(scope="session")
def inbox(tmp_path_factory):
    return tmp_path_factory.mktemp("inbox")


@pytest.fixture(scope="session")
def served(tmp_path_factory, site, inbox):
    """`oakgall serve`, without keys."""
    allowed = {"OAKGALL_ALLOWED_URL_HOSTS": site.host, "OAKGALL_ALLOWED_PREFIXES": inbox, "OAKGALL_HTTP_WORKERS": 2}
    with Fleet(tmp_path_factory.mktemp("served"), allowed) as fleet:
        yield fleet.gateway("serve")


@pytest.fixture(scope="session")
def api(served):
    return served.client


@pytest.fixture(scope="session")
def light_service(tmp_path_factory):
    """Settings for a gateway with one quick stage, for tests that are not about reading."""
    with Fleet(tmp_path_factory.mktemp("light")) as fleet:
        yield {"OAKGALL_SERVICES": "enhancement", "OAKGALL_ENHANCEMENT_ADDRESS": fleet.service("enhancement").address}


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as started:
        yield started
