"""The cache removes and overwrites only what wavecc made, whatever else its folder holds."""

import hashlib
import os

import pytest
from harness import BARE, KERNEL

from wavecc import cache
from wavecc.cache import OTHERS, Entry, digest_of, places, pruning

pytestmark = [pytest.mark.promise, pytest.mark.light]

HEX = "0123456789abcdef0123456789abcdef01234567"
FOREIGN = (
    "ledger",
    "lock",
    f"slips/{HEX[:32]}",
    "headers/ab/notes.h",
    f"headers/{HEX}/record",
    f"headers/{HEX}/base.pch",
    f"headers/{HEX[::-1]}/api.h",
    "passes/ab/cd",
    f"passes/ab/{HEX[:38]}",
    f"others/cd/{HEX[:32]}",
    f"units/ef/{HEX[:38]}/inside",
)


@pytest.mark.small_sdk
@pytest.mark.parametrize("removal", ["clear", "prune --size 1", "automatic"])
def test_the_users_files_stay(work, removal):
    cache = work / "mixed"
    work.environ["WAVECC_CACHE_DIR"] = str(cache)
    planted = {work.write(f"mixed/{name}", name): name.encode() for name in FOREIGN}
    binary = cache / f"passes/ab/{HEX[2:]}"
    planted[binary] = hashlib.sha256().digest() + b"[" + bytes(range(256))
    binary.write_bytes(planted[binary])
    work.compile(work.write("a.hip", KERNEL), targets="gfx90a,gfx942")
    header = next(cache.glob("headers/*/wavecc-stub-0.hip")).parent
    planted[work.write(header / "notes.txt", "mine")] = b"mine"
    link = cache / f"others/cd/{HEX[:38]}"
    link.symlink_to(next(path for path in cache.glob("history/*/*")))
    assert work.json("cache")["passes"]["missed"]

    if removal == "automatic":
        work.compile(work.write("b.hip", ""), *BARE, WAVECC_CACHE_SIZE="1K")
    else:
        work.run("wavetool", "cache", *removal.split())
    assert {path: path.read_bytes() for path in planted} == planted
    assert link.is_symlink()
    assert [path.name for path in header.iterdir()] == ["notes.txt"]
    assert work.json("cache")["bytes"] == 0


def test_nothing_is_written_through_a_link_in_the_place_of_the_lock_or_the_ledger(work):
    work.write("mixed/mine", "")
    for name in ("lock", "ledger"):
        (work / "mixed" / name).symlink_to(f"../{name}")
    work.compile(work.write("a.hip", KERNEL), WAVECC_CACHE_DIR="mixed")
    assert work.json("cache", WAVECC_CACHE_DIR="mixed")["passes"]["missed"]
    assert work.names() == ["a.hip", "mixed", "out.o"]
    assert (work / "mixed/ledger").is_symlink()


def test_clearing_removes_the_simulators_library_under_either_name(work):
    cache = work / "own"
    work.environ["WAVECC_CACHE_DIR"] = str(cache)
    for key in (digest_of(b""), digest_of(b"")[:32]):
        places.named_by(work.environ).put(OTHERS, key, Entry(None, [b"object"]))
    assert len([*cache.glob("others/*/*")]) == 2
    work.run("wavetool", "cache", "clear")
    assert [*cache.glob("others/*/*")] == []


def test_headers_push_no_unit_out_of_a_cache_that_has_room_for_the_units(tmp_path):
    store = cache.Store(str(tmp_path), 1 << 20)
    keys = [cache.digest_of(b"%d" % number) for number in range(6)]
    for age, key in enumerate(keys):
        for kind, size, used_at in ((cache.UNITS, 100_000, age), (cache.HEADERS, 200_000, 9 + age)):
            assert store.put(kind, key, cache.Entry(None, [bytes(size)]))
            path = store.path(kind, key)
            os.utime(os.path.dirname(path) if kind == cache.HEADERS else path, (used_at, used_at))
    pruning.shrink(store, store.size_limit, int(0.9 * store.size_limit))
    assert all(store.get(cache.UNITS, key) for key in keys)
    assert [key for key in keys if store.get(cache.HEADERS, key)] == keys[-1:]


def test_the_private_notes_stay_within_their_limit_and_keep_those_in_use(tmp_path, monkeypatch):
    # With no shared memory to write to, the notes are this test's alone.
    monkeypatch.setattr(os, "access", lambda path, _: path.startswith(str(tmp_path)))
    (notes,) = places.notes({"TMPDIR": str(tmp_path)})
    claim = tmp_path / os.path.basename(notes.root) / "claim"
    claim.touch()
    in_use, *others = (digest_of(b"%d" % number) for number in range(60))
    assert notes.put(OTHERS, in_use, Entry(None, [b"in use"]))
    os.utime(notes.path(OTHERS, in_use), (0, 0))
    assert notes.get(OTHERS, in_use)
    sizes = []
    for age, key in enumerate(others, 1):
        assert notes.put(OTHERS, key, Entry(None, [bytes(500_000)]))
        os.utime(notes.path(OTHERS, key), (age, age))
        sizes.append(sum(item.size for item in pruning.items(notes)))
    assert 15 << 20 < max(sizes) <= 16 << 20
    assert notes.get(OTHERS, in_use)
    assert notes.get(OTHERS, others[-1])
    assert claim.exists()
