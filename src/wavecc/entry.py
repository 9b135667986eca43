"""Where the executables start. They prepare the process before they import the rest."""

import os
import signal
import sys
from typing import NoReturn


def wavecc() -> NoReturn:
    _prepare()
    from wavecc.driver import main

    main.wavecc()


def wavecxx() -> NoReturn:
    _prepare()
    from wavecc.driver import main

    main.wavecxx()


def wavetool() -> NoReturn:
    _prepare()
    from wavecc.tool import main

    main.main()


def _prepare() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would print a traceback
    # Symbols and settings are UTF-8 in any locale. Paths keep their bytes in that mode too.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, (sys.executable, "-Xutf8", *sys.orig_argv[1:]))
