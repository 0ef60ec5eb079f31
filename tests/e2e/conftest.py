"""Gives each scenario a site on each of its servers. $STOKER_SERVERS, a comma-separated list, narrows them."""
import contextlib
import functools
import os

import pytest

pytest.register_assert_rewrite("harness")

from harness.database import Database  # noqa: E402
from harness.flavors import FLAVORS  # noqa: E402
from harness.site import Site  # noqa: E402

DEFAULT_SERVERS = "mariadb", "mysql-8.4"


def pytest_generate_tests(metafunc):
    if "flavor" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("servers")
        metafunc.parametrize("flavor", mark.args if mark else DEFAULT_SERVERS, indirect=True)


@pytest.fixture
def flavor(request):
    name = request.param
    if name not in os.environ.get("STOKER_SERVERS", name).split(","):
        pytest.skip(f"{name} is not in STOKER_SERVERS")
    if not FLAVORS[name].is_installed:
        pytest.skip(f"{name} is not installed")
    return FLAVORS[name]


@pytest.fixture
def cache_kind():
    return "embedded"


@pytest.fixture(scope="session")
def shared_database():
    with contextlib.ExitStack() as servers:
        yield functools.cache(lambda flavor: servers.enter_context(Database(flavor)))


@pytest.fixture
def site(flavor, cache_kind, tmp_path, shared_database):
    with Site(flavor, cache_kind, tmp_path, shared_database) as site:
        yield site


@pytest.fixture
def site_without_database(tmp_path):
    with Site(None, "embedded", tmp_path) as site:
        yield site
