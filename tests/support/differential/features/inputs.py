"""Features whose edits change what a compile reads or looks for, and leave the source alone."""

from differential.tree import Dated, HardLink, Symlink


def constant_in_header(part, choices):
    value = choices.number("value")
    forms = (
        f"#define LIMIT {value}",
        f"constexpr unsigned LIMIT = {value};",
        f"enum {{ LIMIT = {value} }};",
        f"template <int N> constexpr int limit = N;\n#define LIMIT limit<{value}>",
    )
    part.header.append(choices.fixed("form", forms))
    part.on_both("LIMIT", value)


def shadowed_header(part, choices):
    """A header of the same name comes or goes in a folder that is searched earlier."""
    name = choices.fixed("name", ("pick.h", "deep/pick.h"))
    includes = (
        f"#include <{name}>",
        f'#include "{name}"',
        f"#define PICKED <{name}>\n#include PICKED",
        f"#define QUOTED(x) #x\n#include QUOTED({name})",
    )
    part.header.append(choices.fixed("include", includes))
    part.flags += ["-Iearly", choices.fixed("late folder", ("-Ilate", "-isystemlate"))]
    state = choices.editable("state", ("late", "both", "chained", "neither"), usual="late")
    if state != "neither":
        part.files[f"late/{name}"] = "#define PICK 1\n"
    if state == "both":
        part.files[f"early/{name}"] = "#define PICK 2\n"
    if state == "chained":
        part.files[f"early/{name}"] = f"#include_next <{name}>\n#undef PICK\n#define PICK 3\n"
    part.on_both("PICK", {"late": 1, "both": 2}.get(state, 3))


def optional_header(part, choices):
    tests = (
        "#if __has_include(<option.h>)",
        '#define HAS(x) __has_include(x)\n#if HAS("option.h")',
        "#define OPTION <option.h>\n#if __has_include(OPTION)",
        "#define ASK(what) __has_##what\n#if ASK(include)(<option.h>)",
        "#define NAME(a, b) <a##b.h>\n#if __has_include(NAME(opt, ion))",
        "#if __has_\\\ninclude(<option.h>)",
    )
    part.header.append(choices.fixed("test", tests))
    part.header.append("#define HAS_OPTION 1\n#else\n#define HAS_OPTION 0\n#endif")
    exists = choices.editable("exists", (False, True))
    if exists:
        part.files["include/option.h"] = "\n"
    part.on_both("HAS_OPTION", int(exists))


def one_file_by_two_paths(part, choices):
    """`#pragma once` goes by which file it is, and not by its text."""
    text = "#pragma once\n+ 1\n"
    twins = {
        "copy": text,
        "symlink": Symlink("../one/item.h"),
        "hard link": HardLink("include/one/item.h"),
    }
    twin = choices.editable("twin", twins, usual="copy")
    part.files |= {"include/one/item.h": text, "include/two/item.h": twins[twin]}
    part.header.append("constexpr int items = 0\n#include <one/item.h>\n#include <two/item.h>\n;")
    part.on_both("items", 2 if twin == "copy" else 1)


def linked_folder(part, choices):
    version = choices.editable("version", (1, 2))
    for number in (1, 2):
        part.files[f"versions/{number}/api/version.h"] = "#include <../number.h>\n"
        part.files[f"versions/{number}/number.h"] = f"#define VERSION {number}\n"
    part.files["current"] = Symlink(f"versions/{version}/api")
    part.flags.append("-Icurrent")
    part.header.append(choices.fixed("path", ("#include <version.h>", "#include <../number.h>")))
    part.on_both("VERSION", version)


def assembler_include(part, choices):
    value = choices.number("value")
    folder = choices.fixed("folder", ("include/", ""))
    directives = (r'".include "', r'"\t.include\t"', r'".inc" "lude "', r'"\056INCLUDE "')
    read = rf'{choices.fixed("directive", directives)} "\"{folder}value.s\"\n"'
    use = choices.fixed("use", ("host text", "host text", "host bytes", "device text"))
    if use == "device text":
        part.files["include/value.s"] = f"s_sleep {value}\n"
        part.device_setup.append(f"asm volatile({read});")
        part.can_be_simulated = False
        return
    part.files["include/value.s"] = f".byte {value}\n"
    if use == "host bytes":
        part.files["include/value.s"] = chr(value + 20)
        read, value = read.replace("lude", "bin").replace("LUDE", "BIN"), value + 20
    start = r'".pushsection .data\n.globl assembled\nassembled:\n"'
    part.header.append(rf'asm({start} {read} ".popsection");')
    part.header.append('extern "C" unsigned char assembled;')
    part.on_host("assembled", value)


def embedded_file(part, choices):
    contents = choices.editable("contents", ("abc", "abd", "", None), usual="abc")
    if contents is not None:
        part.files["assets/data.txt"] = contents
        part.files["include/data.txt"] = contents
    name = choices.fixed("name", ('"data.txt"', "<data.txt>"))
    if name == "<data.txt>":
        part.flags.append("--embed-dir=assets")
        part.can_be_simulated = False  # that flag sends the file to plain clang
    embed = f"#embed {name} prefix(,)\n"
    if choices.fixed("asks first", (False, True)):
        embed = f"#if __has_embed({name})\n{embed}#endif\n"
    part.files["include/embeds.h"] = f"constexpr char embedded[] = {{0\n{embed}}};\n"
    part.flags += choices.fixed("warning", ([], ["-Wno-c23-extensions"]))
    part.header.append("#include <embeds.h>")
    part.on_both("embedded[sizeof embedded - 1]", ord(contents[-1]) if contents else 0)


def date_of_header(part, choices):
    """Of the macros that tell the time, only this one gives two compiles the same answer."""
    second = choices.editable("second", range(10))
    macro = choices.fixed("macro", ("__TIMESTAMP__", "STAMP(TIMESTAMP)", "__TIME\\\nSTAMP__"))
    text = f"#define STAMP(x) __##x##__\nconstexpr char stamp[] = {macro};\n"
    part.files["include/stamp.h"] = Dated(text, 1_700_000_040 + second)
    part.header.append("#include <stamp.h>")
    part.on_both("stamp[18] - '0'", second)


def headers_to_list(part, choices):
    """-MMD lists a header by how it was found, and not by where it lies."""
    value = choices.number("value")
    part.files["vendor/lib/size.h"] = f"#define SIZE {value}\n"
    part.files["vendor/lib/all.h"] = "#include <callback.h>\n"
    part.files["include/callback.h"] = "\n"
    part.files["include/quiet.h"] = '#pragma GCC system_header\n#include "odd name#$.h"\n'
    part.files["include/odd name#$.h"] = "\n"
    part.flags += ["-I.", "-isystem", "vendor"]
    paths = ('"vendor/lib/size.h"', '"../vendor/lib/size.h"', "<lib/size.h>")
    part.source.append(f"#include {choices.fixed('path', paths)}")
    others = ("<lib/all.h>", '"vendor/lib/all.h"', "<quiet.h>", "<odd name#$.h>")
    part.header.append(f"#include {choices.fixed('other', others)}")
    part.on_both("SIZE", value)


def header_of_device_only(part, choices):
    value = choices.number("value")
    part.files["include/gpu.h"] = f"#define ON_GPU {value}\n"
    part.read_by_device_only.append("include/gpu.h")
    part.source.append("#ifdef __HIP_DEVICE_COMPILE__\n#include <gpu.h>")
    part.source.append("#else\n#define ON_GPU 0\n#endif")
    part.on_device("ON_GPU", value)


def macro_from_outside(part, choices):
    value = choices.editable("value", (1, 2))
    way = choices.fixed("way", ("flag", "response file", "forced include", "CPATH"))
    if way == "flag":
        part.flags.append(f"-DOUTSIDE={value}")
    elif way == "response file":
        part.files["flags.rsp"] = f"-DOUTSIDE={value}\n"
        part.flags.append("@flags.rsp")
    elif way == "forced include":
        part.files["include/forced.h"] = f"#define OUTSIDE {value}\n"
        part.flags += ["-include", "forced.h"]
    else:
        part.files |= {f"path{n}/outside.h": f"#define OUTSIDE {n}\n" for n in (1, 2)}
        part.variables["CPATH"] = f"path{value}"
        part.header.append("#include <outside.h>")
    part.header.append("constexpr unsigned outside = OUTSIDE;")
    part.on_both("outside", value)


FEATURES = (
    constant_in_header,
    shadowed_header,
    optional_header,
    one_file_by_two_paths,
    linked_folder,
    assembler_include,
    embedded_file,
    date_of_header,
    headers_to_list,
    header_of_device_only,
    macro_from_outside,
)
