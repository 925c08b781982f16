import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--cuda", action="store_true", help="let the tests see the GPU, for tests/test_cuda.py")


def pytest_configure(config):
    """The other tests are of the CPU's defaults, on any machine."""
    if not config.getoption("--cuda"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Mirrors of the Hub advise a timeout of years, and httpcore2 2.19 overflows on one of more than 24 days.
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 10), 86_400))
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # A spinning thread would take the other test process's core.


@pytest.fixture(scope="session", autouse=True)
def engine_cache(tmp_path_factory):
    """The tests build their own engines, and leave the user's cache alone."""
    os.environ["ABREAST_CACHE"] = str(tmp_path_factory.mktemp("engines"))
