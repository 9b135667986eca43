"""What can happen to a cache between two builds."""

import shutil


def damage(cache, rng):
    """About a third of its files, each in its own way."""
    found = sorted(each for each in cache.rglob("*") if each.is_file())
    for path in rng.sample(found, len(found) // 3):
        data, kind = path.read_bytes(), rng.choice(["flip", "cut", "zeros", "swap", "remove"])
        at = rng.randrange(len(data) or 1)
        if kind == "remove":
            path.unlink()
        elif kind == "swap":
            other = rng.choice([each for each in found if each.exists()])
            path.write_bytes(other.read_bytes())
        elif kind == "flip":
            path.write_bytes(data[:at] + bytes(x ^ 1 for x in data[at : at + 1]) + data[at + 1 :])
        else:
            path.write_bytes(data[:at] + (bytes(len(data) - at) if kind == "zeros" else b""))


def remove_a_kind(cache, rng):
    if folders := sorted(each for each in cache.glob("*") if each.is_dir()):
        shutil.rmtree(rng.choice(folders))
