import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from differential import small_sdk  # noqa: E402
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


@pytest.fixture(scope="session")
def tiny_sdk(tmp_path_factory):
    return small_sdk.install(tmp_path_factory.mktemp("sdk"))


def with_marked_sdk(request, workspace):
    """The mark `small_sdk` replaces HIP's header by one that is tiny and still precompiled."""
    if request.node.get_closest_marker("small_sdk"):
        workspace.environ["ROCM_PATH"] = str(request.getfixturevalue("tiny_sdk"))
        workspace.environ["HIPCC_COMPILE_FLAGS_APPEND"] = small_sdk.FLAG
    return workspace


@pytest.fixture
def work(request, tmp_path, tmp_path_factory):
    """Its cache is shared with all other tests of this run, as a user's builds share theirs."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if base.name.startswith("popen-") else base) / "cache"
    marks = {each.name for each in request.node.iter_markers()}
    is_light = "light" in marks and "real_headers" not in marks
    return with_marked_sdk(request, Workspace(tmp_path, cache, is_light))


@pytest.fixture
def cold(request, tmp_path):
    """A workspace with an empty cache of its own."""
    return with_marked_sdk(request, Workspace(tmp_path, tmp_path / "cache"))
