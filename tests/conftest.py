import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def engine_cache(tmp_path_factory):
    """The tests build their own engines, and leave the user's cache alone."""
    os.environ["ABREAST_CACHE"] = str(tmp_path_factory.mktemp("engines"))
