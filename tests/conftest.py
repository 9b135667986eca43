import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import HOME, Workspace  # noqa: E402


def pytest_sessionstart():
    # A shell starts background jobs with it ignored, and our programs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not all(map(os.path.isdir, (f"{HOME.sdk}/include/rocprim", HOME.cuda))):
        pytest.exit("the tests need the toolchain of 'wavetool setup --libraries --cuda'", 1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        marks = {each.name for each in item.iter_markers()}
        if "promise" in marks and not marks.isdisjoint(("long", "skip", "skipif", "xfail")):
            raise pytest.UsageError(f"{item.nodeid} guards a promise, so it must always run")


@pytest.fixture
def work(request, tmp_path, tmp_path_factory):
    """Its cache is shared with all other tests of this run, as a user's builds share theirs."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if base.name.startswith("popen-") else base) / "cache"
    marks = {each.name for each in request.node.iter_markers()}
    return Workspace(tmp_path, cache, is_light="light" in marks and "real_headers" not in marks)


@pytest.fixture
def cold(tmp_path):
    """A workspace with an empty cache of its own."""
    return Workspace(tmp_path, tmp_path / "cache")
