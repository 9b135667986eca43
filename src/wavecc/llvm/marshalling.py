"""Passing strings and lists to and from the C API."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_size_t, c_uint, c_void_p
from typing import TypeVar

T = TypeVar("T", bound=int)


def chain(
    first: int | None, following: Callable[[int], int | None], kind: Callable[[int], T]
) -> Iterator[T]:
    while first:
        yield kind(first)
        first = following(first)


def array(values: Iterable[int]) -> "ctypes.Array[c_void_p]":
    items = list(values)
    return (c_void_p * len(items))(*items)


def text_at(address: int | None, size: c_size_t | c_uint) -> str:
    return os.fsdecode(ctypes.string_at(address, size.value)) if address else ""


def sized(text: str) -> tuple[bytes, int]:
    encoded = os.fsencode(text)
    return encoded, len(encoded)
