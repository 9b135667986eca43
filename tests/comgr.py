"""AMD's code object manager, which the HIP runtime asks to pick an entry from a bundle."""

import ctypes
import functools
from ctypes import byref, c_char_p, c_size_t, c_uint64

from harness import HOME

_EXECUTABLE, _FATBIN, _OBJECT_BUNDLE = 0x8, 0x10, 0x14  # kinds of data
_UNBUNDLE = 0x12
_TRIPLE = "amdgcn-amd-amdhsa--"


class _Query(ctypes.Structure):
    _fields_ = (("isa", c_char_p), ("size", c_size_t), ("offset", c_uint64))


@functools.cache
def _library():
    return ctypes.CDLL(f"{HOME.sdk}/lib/libamd_comgr.so")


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
