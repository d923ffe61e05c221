"""Read the commands of a NEXUS file that are not trees."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bsp.errors import InputError
from bsp.inputs.sources import Opened

STEP = 1 << 16
WORD_LIMIT = 1 << 28
QUOTES = b"'", b'"'
NO_BREAK = "\N{NO-BREAK SPACE}".encode()  # text that was copied from a web page has it for a space
PASTED = "this word has a no-break space, which does not separate words in NEXUS; replace it with a plain space"
# A quote opens at the start of a word or after punctuation, but 5'UTR is a name.
WORD = re.compile(
    rb"""\s*+('(?>[^']|'')*+'(?=.)|"[^"\n]*"|[,;\[]|[^\s,;\['](?>[^\s,;\['"]++|(?<![=(){}:])['"])*+(?=.))""", re.DOTALL
)
PLAIN = re.compile(
    rb"""(?>\s++|[^\s;\['"](?>[^\s;\['"]++|(?<![=(){}:,])')*+(?=.)|"[^"\n]*+"|"(?=[^"\n]*\n))++""", re.DOTALL
)
COMMENT_PART = re.compile(rb"[^\[\]]++|.", re.DOTALL)


def _unquoted(word: bytes) -> bytes:
    return word[1:-1].replace(2 * word[:1], word[:1]) if word.startswith(QUOTES) else word


class Name(NamedTuple):
    text: bytes
    is_quoted: bool = False

    @property
    def meaning(self) -> bytes:
        """Outside quotes, an underscore stands for a space."""
        return self.text if self.is_quoted else self.text.replace(b"_", b" ")


class Commands:
    """A place in the file, which moves forward through a small buffer."""

    def __init__(self, opened: Opened, offset: int, block: bytes) -> None:
        self._opened, self.offset, self.block = opened, offset, block
        self._base, self._data, self._is_last = offset, b"", False
        self._last = b";"
        self._has_equals = self._has_tree = False

    def _watch(self, text: bytes) -> None:
        self._has_equals |= b"=" in text
        self._has_tree |= self._has_equals and b"(" in text

    def error(self, cause: str, offset: int) -> InputError:
        return InputError(self._opened.source.path, cause, offset)

    def _take(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        """Return None only if more bytes could not make the pattern match."""
        while not (found := pattern.match(self._data, self.offset - self._base)):
            unread = self._base + len(self._data) - self.offset
            if self._is_last or unread > WORD_LIMIT or (pattern is PLAIN and unread > 0):
                return None
            size = STEP + 4 * unread
            self._base, self._data = self.offset, self._opened.read(self.offset, size)
            self._is_last = len(self._data) < size
            self._data += b"\n" * self._is_last
        self.offset = self._base + found.end()
        return found

    def word(self) -> bytes:
        """Return the next word or mark that is not in a comment, or nothing at the end."""
        while found := self._take(WORD):
            self._last, start = found[1], self.offset - len(found[1])
            if self._last != b"[":
                if not self._last.startswith(QUOTES):
                    self._watch(self._last)
                return self._last
            depth = 1
            while depth:
                if not (part := self._take(COMMENT_PART)):
                    raise self.error("this comment is never closed", start)
                depth += (part[0] == b"[") - (part[0] == b"]")
        if rest := self._data[self.offset - self._base :].lstrip():
            raise self.error("this quoted word is never closed", self._base + len(self._data) - len(rest))
        self._last, self.offset = b"", self._base + len(self._data) - 1
        return b""

    def __iter__(self) -> Iterator[tuple[bytes, int]]:
        """Yield each command's keyword, in lower case, and its offset. What the caller leaves of it is skipped."""
        while keyword := self.word():
            start = self.offset - len(keyword)
            if keyword.lower() != b"#nexus":  # files may have been joined
                if keyword.startswith((b"(", b")", b",", b":")):
                    raise self.error("expected a command, found part of a tree; is there a stray ';'?", start)
                if NO_BREAK in keyword:
                    raise self.error(PASTED, start)
                yield re.split(rb"[*'=]", keyword.lower())[0], start
                while self._last != b";":
                    if plain := self._take(PLAIN):
                        self._watch(plain[0])
                    if not self.word() and keyword.lower() not in (b"end", b"endblock"):
                        raise self.error("the input ends inside this command; is it truncated?", start)
                    if not self._last:
                        return
                if self._has_tree and self.block == b"trees":
                    raise self.error("this command runs into a tree; is a ';' missing before the next TREE?", start)
                self._has_equals = self._has_tree = False

    def _rest(self) -> Iterator[bytes]:
        while (word := self.word()) not in (b";", b""):
            yield word

    def _name(self, word: bytes) -> Name:
        try:
            word.decode()
        except UnicodeDecodeError:
            raise self.error(f"this name is not valid UTF-8: {word!r}", self.offset - len(word)) from None
        if word.startswith(NO_BREAK) or word.endswith(NO_BREAK):
            raise self.error(PASTED, self.offset - len(word))
        return Name(_unquoted(word), word.startswith(QUOTES))

    def arguments(self) -> list[bytes]:
        """Read the rest of a command, leaving out each '='."""
        parts = ([_unquoted(word)] if word.startswith(QUOTES) else word.split(b"=") for word in self._rest())
        return [part for some in parts for part in some if part]

    def labels(self) -> list[Name]:
        """Read the rest of a TAXLABELS command."""
        return [self._name(word) for word in self._rest() if word != b","]

    def translations(self) -> list[tuple[Name, Name]]:
        """Read the rest of a TRANSLATE command."""
        pairs, words, self._last = [], list[Name](), b"translate"
        while self._last not in (b";", b""):
            word = self.word()
            if word not in (b",", b";", b""):
                words.append(self._name(word))
            elif words and word:
                if len(words) != 2:
                    found = b" ".join(each.text for each in words).decode()[:60]
                    raise self.error(f"expected a key and one name in TRANSLATE, found {found!r}", self.offset - 1)
                pairs.append((words[0], words[1]))
                words = []
        return pairs
