"""The only code that calls libLLVM. It runs in worker processes alone."""


class LlvmError(Exception):
    """libLLVM could not do what it was asked, and said so."""


class UnloadableError(LlvmError):
    pass
