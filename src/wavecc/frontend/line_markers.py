"""Naming a file to the preprocessor."""

_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n"})


def quoted(path: str) -> str:
    return f'"{path.translate(_ESCAPES)}"'
