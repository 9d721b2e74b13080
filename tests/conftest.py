"""Every test starts from a known seed, and no test touches the user's kernel cache."""

import zlib

import pytest

from mxnet._testing.harness import seed_everything, seed_from_environment

SEED = pytest.StashKey[int]()


@pytest.fixture(scope="session", autouse=True)
def temporary_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REMX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def seeded(request):
    """Seed Python, NumPy and mxnet from `MXNET_TEST_SEED`, or else from the test's own name."""
    chosen = seed_from_environment()
    request.node.stash[SEED] = zlib.crc32(request.node.name.encode()) if chosen is None else chosen
    seed_everything(request.node.stash[SEED])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and SEED in item.stash:
        report.sections.append(("seed", f"repeat with MXNET_TEST_SEED={item.stash[SEED]}"))
    return report
