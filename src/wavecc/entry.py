"""Where the executables start. They import late, or Ctrl-C would then print a traceback."""

import signal
from typing import NoReturn


def wavecc() -> NoReturn:
    _die_quietly_on_interrupt()
    from wavecc.driver import main

    main.wavecc()


def wavecxx() -> NoReturn:
    _die_quietly_on_interrupt()
    from wavecc.driver import main

    main.wavecxx()


def wavetool() -> NoReturn:
    _die_quietly_on_interrupt()
    from wavecc.tool import main

    main.main()


def _die_quietly_on_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
