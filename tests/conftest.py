import os

import pytest
from hypothesis import settings

from analysis.params.settings import ONE_THREAD

os.environ.update(ONE_THREAD)
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True, scope="session")
def _isolated(tmp_path_factory):
    """Keep off the user's cache, and leave the other core to the other test process."""
    import analysis

    os.environ["CLUSTER_AUDIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    with analysis.workers(1):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is not part of the repository."""
    from benchmarks.common import DATA

    if not DATA.is_dir():
        pytest.skip("the public data is not here; see docs/validation.md")
    return DATA
