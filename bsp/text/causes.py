"""Error messages as numbers, which a kernel can return."""

_CAUSES: list[str] = []


def cause(message: str) -> int:
    """Give an error message a code. It may name `{found}`, `{word}` and its format's own fields.

    The code comes from the text, so that it is the same whichever formats were imported first.
    """
    _CAUSES.append(message)
    return _code(message)


def _code(message: str) -> int:
    return int.from_bytes(message.encode()) % 1_000_000_007


def message_of(code: int) -> str:
    return next(message for message in _CAUSES if _code(message) == code)
