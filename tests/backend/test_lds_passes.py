"""Each LDS pass alone, through `wavetool opt`."""

import random
import re

import pytest
from test_opt import opt

from wavecc.passes.lds import packing, strategies

SHARED = "internal addrspace(3) global"


def touch(variable):
    inside = f"getelementptr (i8, ptr addrspace(3) @{variable}, i32 1)"
    return f"store i8 1, ptr addrspacecast (ptr addrspace(3) {inside} to ptr)"


def functions(kind="", **bodies):
    return "".join(f"define {kind} void @{x}(ptr %p) {{ {bodies[x]} ret void }}\n" for x in bodies)


def calls(*names):
    return " ".join(f"call void @{each}(ptr %p)" for each in names)


EXAMPLE = (
    f"""@a = {SHARED} [400 x i8] poison, align 4
@b = {SHARED} [40 x i8] poison, align 4
@c = {SHARED} i32 poison
@two = {SHARED} i16 poison
@sized = external addrspace(3) global [0 x i8], align 16
"""
    + functions(use_a=touch("a"), use_b=touch("b"), use_c=f"{touch('c')} {touch('sized')}")
    + functions(
        "amdgpu_kernel",
        k1=calls("use_a", "use_b"),
        k2=calls("use_a", "use_b", "use_c"),
        k3=f"{calls('use_a')} {touch('two')}",
        k4="",
    )
)
# `shift` moves `a` in one kernel.
SHIFTED = (
    f"@a = {SHARED} [8 x i8] poison\n@shift = {SHARED} [64 x i8] poison, align 64\n"
    + functions(leaf=touch("a"), middle=calls("leaf", "middle"))
    + functions("amdgpu_kernel", k1=calls("middle"), k2=f"{calls('middle')} {touch('shift')}")
)


def sizes(bodies):
    found = {x: re.search(r'lds-size"="(\d+)', y) for x, y in bodies.items() if "_kernel" in y}
    return {name: int(each[1]) if each else 0 for name, each in found.items()}


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("lds-module", [444, 448, 446, 0]),
        ("lds-table", [440, 448, 402, 0]),
        ("lds-clone", [440, 448, 402, 0]),
        ("lds-pointer,lds-module", [444, 448, 406, 0]),
    ],
)
def test_sizes(work, pipeline, expected):
    bodies, text, _ = opt(work, pipeline, EXAMPLE)
    assert list(sizes(bodies).values()) == expected
    assert "@llvm.amdgcn.k2.dynlds = external addrspace(3) global [0 x i8], align 16" in text
    assert opt(work, "lds-table", text)[1:] == (text, [])


def test_dynamic_bytes_start_as_aligned_as_the_static_types(work):
    source = f"@tile = {SHARED} [64 x float] poison\n@last = {SHARED} i8 poison\n"
    source += "@bytes = external addrspace(3) global [0 x i8]\n"
    source += functions("amdgpu_kernel", k=" ".join(map(touch, ("tile", "last", "bytes"))))
    assert sizes(opt(work, "lds-table", source)[0]) == {"k": 260}


def test_kernels_share_the_layout_of_many_variables(work):
    names = [f"v{n}" for n in range(70)]
    source = "".join(f"@{each} = {SHARED} i32 poison\n" for each in names)
    source += f"@own = {SHARED} [16 x i8] poison, align 16\n"
    source += functions(hub=" ".join(map(touch, names)))
    source += functions("amdgpu_kernel", k1=calls("hub"), k2=f"{calls('hub')} {touch('own')}")
    bodies, text, _ = opt(work, "lds-table", source)
    assert sizes(bodies) == {"k1": 280, "k2": 304}
    assert "@own.at.288" in bodies["k2"] and "wavecc.lds.table" not in text


def test_the_table_holds_only_what_varies(work):
    attribute = '(ptr %p) "amdgpu-no-lds-kernel-id" {'
    bodies, text, _ = opt(work, "lds-table", SHIFTED.replace("(ptr %p) {", attribute))
    assert "addrspace(4) constant [2 x i32] [i32 0, i32 64]" in text
    assert "@llvm.amdgcn.lds.kernel.id()" in bodies["leaf"]
    assert "no-lds-kernel-id" not in text
    assert "wavecc.lds.table" not in opt(work, "lds-table", EXAMPLE)[1]


def test_clones_have_constant_addresses(work):
    bodies, text, _ = opt(work, "lds-clone", SHIFTED)
    assert "kernel.id" not in text
    for kernel, address in (("k1", 0), ("k2", 64)):
        middle = re.search(r"call void @(middle[.\d]*)", bodies[kernel])[1]
        leaf, itself = re.findall(r"call void @([\w.]+)", bodies[middle])
        assert itself == middle
        assert f"@a.at.{address}," in bodies[leaf]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("call void @leaf(ptr %p)", "store ptr @leaf, ptr %p call void %p(ptr %p)", "a pointer"),
        ("call void @leaf(ptr %p)", 'call void asm "x:", ""() call void @leaf(ptr %p)', "uncopied"),
    ],
)
def test_what_cannot_be_cloned_uses_the_table(work, old, new, reason):
    source = SHIFTED.replace(old, new).replace("(ptr %p) {", '(ptr %p) "amdgpu-no-lds-kernel-id" {')
    bodies, text, decisions = opt(work, "lds-clone", source)
    assert "no-lds-kernel-id" not in text
    assert "wavecc.lds.table" in bodies["leaf"]
    assert any(name == "leaf" and reason in why for name, _, why in decisions)


@pytest.mark.parametrize(("target", "kind"), [("gfx90a", "i16"), ("gfx950", "i32")])
def test_pointers(work, target, kind):
    source = EXAMPLE.replace("@k1(ptr %p) {", "@k1(ptr %p) { %own = alloca i32, addrspace(5) ")
    source = source.replace("@use_b(ptr %p) {", "@use_b(ptr %p) memory(none) {")
    bodies, text, decisions = opt(work, "lds-pointer", source, f"--target={target}")
    replaced = {name for name, applied, _ in decisions if applied}
    assert replaced == ({"b", "c"} if kind == "i16" else {"b"})
    assert f"load atomic {kind}, ptr addrspace(3) @b.pointer" in bodies["use_b"]
    assert ("zext i16" in bodies["use_b"]) == (kind == "i16")
    assert "sext" not in text and "memory(none)" not in text
    assert "@b.pointer" in bodies["k1"] and "br " not in bodies["k1"]
    assert "pointer" not in bodies["k3"] + bodies["use_a"]


def test_pointers_come_directly_before_module_lowering():
    having = [each for each in strategies.PIPELINES.values() if "lds-pointer" in each]
    assert having == [("lds-pointer", "lds-module")]


def test_what_each_kind_of_call_reaches(work):
    source = "".join(f"@v{n} = {SHARED} [{n} x i8] poison\n" for n in (2, 4, 8, 16)) + (
        "@alias = alias void (ptr), ptr @aliased\n"
        "@hooks = global [2 x ptr] [ptr @alias, ptr @other]\n"
        "@llvm.used = appending global [1 x ptr] [ptr @kept]\n"
        "declare void @outside(ptr)\n"
        f"define i32 @other() {{ {touch('v4')} ret i32 0 }}\n"
    )
    source += functions(aliased=touch("v2"), kept=touch("v8"), ping=calls("pong"))
    source += functions(pong=f"{calls('ping')} {touch('v16')}")
    source += functions(
        "amdgpu_kernel",
        by_alias=calls("alias"),
        by_pointer="call void %p(ptr %p)",
        by_other_type="call i32 %p()",
        by_unknown_type="call i64 %p()",
        by_declaration=calls("outside"),
        by_recursion=calls("ping"),
    )
    bodies, _, _ = opt(work, "lds-table", source)
    assert list(sizes(bodies).values()) == [2, 2, 4, 0, 6, 16]
    assert "llvm.trap" in bodies["kept"]


def test_what_cannot_be_lowered(work):
    source = f"{SHIFTED}@place = global ptr addrspace(3) @a\n"
    _, text, decisions = opt(work, "lds-auto", source)
    assert "absolute_symbol" not in text
    assert "its address is in an initialiser" in decisions[0][2]
    said = work.run("wavetool", "opt", "-p", "lds-table", "in.ll", status=2).stderr
    assert "lds-table cannot lower this file, as 'a'" in said


def test_packing_is_aligned_apart_and_tight():
    rng = random.Random(6)
    for _ in range(500):
        alignments = [2 ** rng.randrange(7) for _ in range(rng.randrange(1, 12))]
        is_even = rng.random() < 0.5
        shapes = [
            packing.Shape(rng.randrange(1, 99) * (x if is_even else 1), x) for x in alignments
        ]
        start = 0 if is_even else rng.randrange(50)
        addresses, end = packing.pack(shapes, start)
        taken = [
            x
            for at, shape in zip(addresses, shapes, strict=True)
            for x in range(at, at + shape.size)
        ]
        assert len(set(taken)) == len(taken) and start <= min(taken) and max(taken) == end - 1
        assert not any(at % x for at, x in zip(addresses, alignments, strict=True))
        assert end == len(taken) or not is_even
