"""What makes upstream's clang pass for AMD's, in front of AMD's libLLVM. Tests hook it in."""

import re

from wavecc.driver import toolchain_probe
from wavecc.frontend import Cc1
from wavecc.llvm.ir import Context

# AMD's driver gives these to each device job under -g.
DEBUG_FLAGS = ("-mllvm", "-amdgpu-spill-cfi-saved-regs", "-gheterogeneous-dwarf=diexpression")

_FUNCTION = re.compile(r"(?ms)^define .*?^\}")
_ALLOCA = re.compile(r"(%[\w.]+) = alloca (.*?), align")
_DECLARATION = re.compile(
    r"(#dbg_declare\(ptr addrspace\(5\) (%[\w.]+), !\d+, )!DIExpression\(.*?\)"
)
_VARIABLE = re.compile(r"addrspace\((\d)\) .*?global (\[.*?\]+|\S+) .*!dbg (!\d+)")


def install():
    toolchain_probe.fault = lambda *_: ""  # the two back ends rightly differ
    argv, read = Cc1.argv.fget, Context.read

    def argv_for_upstream(job):
        kept = (flag for flag in job.flags if flag.words[-1] not in DEBUG_FLAGS[1:])
        return argv(job._replace(flags=tuple(kept)))

    def read_as_from_amds_clang(context, path):
        module = read(context, path)
        text = module.text()
        if "DIOp" in text or "#dbg_declare" not in text:
            return module
        with Context() as other:  # or the copy's types would get other names
            bitcode = other.parse(with_operations(text).encode()).bitcode()
        context.__exit__()
        context.__init__()
        return context.parse(bitcode)

    Cc1.argv, Context.read = property(argv_for_upstream), read_as_from_amds_clang


def with_operations(text):
    """Returns the IR with the typed expressions by which AMD's clang locates variables."""

    def expression(space, kind):
        return f"!DIExpression(DIOpArg(0, ptr addrspace({space})), DIOpDeref({kind}))"

    def in_function(function):
        kinds = dict(_ALLOCA.findall(function[0]))
        return _DECLARATION.sub(lambda x: x[1] + expression(5, kinds.get(x[2], "i8")), function[0])

    for space, kind, node in _VARIABLE.findall(text):
        entry = rf"(?m)^({node} = !DIGlobalVariableExpression\(var: !\d+, expr: ).*"
        text = re.sub(entry, rf"\1{expression(space, kind)})", text)
    return _FUNCTION.sub(in_function, text)
