"""Small binaries of every kind, written by LLVM's own tools or, where it cannot, by hand."""

import hashlib
import struct
import subprocess
import zlib

from harness import llvm_tool
from sdks import LLVMS

from wavecc.targets import processors

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
HOST = "host-x86_64-unknown-linux-gnu-"


def entry_id(target, kind="hipv4"):
    if target == "amdgcnspirv":
        return "hip-spirv64-amd-amdhsa--amdgcnspirv"
    return f"{kind}-amdgcn-amd-amdhsa--{target}"


def bundle(payloads, alignment=8):
    """`payloads` maps entry IDs to bytes. Unlike clang's bundler, it takes any mix and order."""
    payloads = {HOST: b"", **payloads}
    start = len(MAGIC) + 8 + sum(24 + len(name) for name in payloads)
    table, body = MAGIC + struct.pack("<Q", len(payloads)), b""
    for name, payload in payloads.items():
        body += bytes(-(start + len(body)) % alignment)
        table += struct.pack("<QQQ", start + len(body), len(payload), len(name)) + name.encode()
        body += payload
    return table + body


def marked_code(target):
    """It passes for bitcode, which has no header to contradict the entry's ID."""
    return b"BC\xc0\xde" + target.encode()


def bundle_for(*targets):
    return bundle({entry_id(each): marked_code(each) for each in targets})


def compressed(plain, version, size=None, stream=None, method=0):
    stream = stream or zlib.compress(plain)
    size = len(plain) if size is None else size
    sizes = {
        1: lambda: struct.pack("<I", size),
        2: lambda: struct.pack("<II", 24 + len(stream), size),
        3: lambda: struct.pack("<QQ", 32 + len(stream), size),
    }[version]()
    digest = hashlib.md5(plain).digest()[:8]
    return b"CCOB" + struct.pack("<HH", version, method) + sizes + digest + stream


def ar_archive(members):
    rows = (
        b"%-48s%-10d`\n" % (name, len(data)) + data + b"\n" * (len(data) % 2)
        for name, data in members.items()
    )
    return b"!<arch>\n" + b"".join(rows)


def llc(ir, processor, *flags):
    """An unlinked code object, and what llc said."""
    target = ("-mtriple=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-filetype=obj")
    is_new = processor in processors.BY_NAME and processors.BY_NAME[processor].is_new
    argv = [LLVMS[24] / "bin/llc" if is_new else llvm_tool("llc"), *target, *flags, "-o", "-"]
    done = subprocess.run(argv, input=ir.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return done.stdout, done.stderr.decode()


def code_object(processor, *flags):
    return llc("define amdgpu_kernel void @kernel() { ret void }", processor, *flags)[0]
