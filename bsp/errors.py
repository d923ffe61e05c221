"""The errors that a run raises, alike on every rank."""

UNEXPECTED = "the run failed with"
#: What a step may raise. A user's `sys.exit()` would otherwise end one rank, and leave the rest waiting.
FAILURES = (Exception, SystemExit)


class Error(Exception):
    """A run failed. The message is meant for the user."""


class UsageError(Error, ValueError):
    """The job or its options make no sense, whatever the input."""


class ReaderLeft(Error):
    """Whoever read our output has stopped, as `head` does. It is no failure."""


class InputError(Error):
    """An input cannot be read, or is not what its format requires."""

    def __init__(self, path: str, cause: str, offset: int | None = None, line: int | None = None) -> None:
        super().__init__(path, cause, offset, line)
        self.path, self.cause, self.offset, self.line = path, cause, offset, line

    def __str__(self) -> str:
        place = "" if self.offset is None else f" byte {self.offset}"
        place += "" if self.line is None else f" (line {self.line})"
        return f"{self.path}:{place}{':' if place else ''} {self.cause}"


def as_error(error: BaseException, lead: str = UNEXPECTED) -> Error:
    """Describe any exception in one line, in a form that can be sent to other ranks."""
    if isinstance(error, Error):
        return error
    wrapped = Error(f"{lead} {type(error).__name__}: {error}".removesuffix(": "))
    wrapped.__cause__ = error
    return wrapped


def in_user_code(error: BaseException, where: str = "the homomorphism") -> Error:
    return as_error(error, f"{where} raised")


class Unsendable(Exception):
    """One rank holds a value that cannot be pickled. The others do not know, so it is no `Error`."""


class Misguessed(Error):
    """What a pass supposed of its input has proved wrong. The job that planned the pass makes another."""
