"""AMD's code object manager, which the HIP runtime asks to pick an entry from a bundle."""

import ctypes
import functools
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64
from pathlib import Path

from harness import BIN, HOME

OF_6_1 = BIN.parent / "old-comgr/lib/libamd_comgr.so"  # `make test` installs it
OF_6_3 = Path(HOME.sdk, "lib/libamd_comgr.so")

_EXECUTABLE, _FATBIN, _OBJECT_BUNDLE = 0x8, 0x10, 0x14  # kinds of data
_UNBUNDLE = 0x12
_TRIPLE = "amdgcn-amd-amdhsa--"


class _Query(ctypes.Structure):
    _fields_ = (("isa", c_char_p), ("size", c_size_t), ("offset", c_uint64))


@functools.cache
def _library():
    return ctypes.CDLL(sys.argv[1] if __name__ == "__main__" else OF_6_3)


def _call(name, *arguments):
    assert getattr(_library(), f"amd_comgr_{name}")(*arguments) == 0, name


def _new(name, *arguments):
    handle = c_uint64()
    _call(name, *arguments, byref(handle))
    return handle


def _data(kind, contents):
    data = _new("create_data", kind)
    _call("set_data", data, c_size_t(len(contents)), contents)
    _call("set_data_name", data, b"code.hipfb")
    return data


def known_processors():
    names = set()
    for index in range(_new("get_isa_count").value):
        name = c_char_p()
        _call("get_isa_name", c_size_t(index), byref(name))
        names.add(name.value.decode().removeprefix(_TRIPLE))
    return names


def look_up(plain_bundle, device):
    """The payload that it picks, or None."""
    query = _Query((_TRIPLE + device).encode())
    _call("lookup_code_object", _data(_FATBIN, plain_bundle), byref(query), c_size_t(1))
    return plain_bundle[query.offset : query.offset + query.size] or None


def kernel_count(code):
    """In the metadata, which it merges from all of a code object's notes."""
    metadata = _new("get_data_metadata", _data(_EXECUTABLE, code))
    return _new(
        "get_metadata_list_size", _new("metadata_lookup", metadata, b"amdhsa.kernels")
    ).value


def unbundled_size(compressed_bundle, device):
    inputs, outputs = _new("create_data_set"), _new("create_data_set")
    _call("data_set_add", inputs, _data(_OBJECT_BUNDLE, compressed_bundle))
    action, wanted = _new("create_action_info"), f"hipv4-{_TRIPLE}{device}".encode()
    _call("action_info_set_bundle_entry_ids", action, (c_char_p * 1)(wanted), c_size_t(1))
    _call("do_action", _UNBUNDLE, action, inputs, outputs)
    code, size = _new("action_data_get_data", outputs, _EXECUTABLE, c_size_t(0)), c_size_t()
    _call("get_data", code, byref(size), None)
    return size.value


def visible_kernels(work, library, stored, device):
    """How many that release finds in a bundle. Each release has its own LLVM, and so process."""
    assert library.exists(), f"run 'make test', which installs {library}"
    (work / "stored.hipfb").write_bytes(stored)
    return int(work.run(sys.executable, __file__, library, "stored.hipfb", device).stdout)


def _visible_kernels(stored, device):
    """The steps of the runtime, for which each failure is fatal."""
    try:
        code = look_up(stored, device)
        _call("get_data_isa_name", _data(_EXECUTABLE, code or b""), byref(c_size_t()), None)
        return kernel_count(code)
    except AssertionError:
        return 0


if __name__ == "__main__":
    print(_visible_kernels(Path(sys.argv[2]).read_bytes(), sys.argv[3]))
