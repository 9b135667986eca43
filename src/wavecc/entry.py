"""Where the executables start. They prepare the process before they import the rest."""

import contextlib
import gc
import os
import signal
import sys

# Until `_prepare` has run, Ctrl-C would print a traceback, so as little as may be comes before it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_LLVM_TOOLS = ("clang-scan-deps-", "llvm-ar-", "llvm-ranlib-")


def run(program: str) -> "NoReturn":
    """A name that we do not know is that of a copy of the compiler, such as `hipcc`."""
    _prepare(program)
    sys.argv[0] = program
    if program == "-m":
        import runpy

        runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
        sys.exit(0)
    if program == "wavetool":
        from wavecc.tool import main as tool

        tool.main()
    if program in ("hipconfig", "rocm_agent_enumerator"):
        from wavecc import system
        from wavecc.tool import hipconfig

        system.prepare_streams()
        if program == "hipconfig":
            hipconfig.main()
        hipconfig.enumerate_agents()
    if program.startswith(_LLVM_TOOLS):
        from wavecc.tool import llvm_tools

        llvm_tools.main()
    gc.disable()  # imports leave no garbage, so `main` turns it on again after them
    from wavecc.driver import main as driver

    if program.endswith("++"):
        driver.wavecxx()
    if program == "clang":
        driver.clang()
    driver.wavecc()


def _prepare(program: str) -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would print a traceback
    # Symbols and settings are UTF-8 in any locale. Paths keep their bytes in that mode too.
    if sys.getfilesystemencoding() != "utf-8":
        from wavecc import own_programs

        os.execv(sys.executable, own_programs.command(program, *sys.argv[1:]))
    if program != "-m":
        with contextlib.suppress(OSError), open("/proc/self/comm", "wb", buffering=0) as name:
            name.write(os.fsencode(program))  # or top and pgrep would know us as "python"
