"""Everything before a root's start tag, with the irregularities that the mode of reading allows."""

import codecs
import re
from functools import partial
from xml.parsers.expat import errors

from bsp.errors import InputError
from bsp.formats.format import UTF8_MARK
from bsp.formats.xml.declarations import Declarations
from bsp.formats.xml.subset import mended
from bsp.inputs.encodings import HEAD, NATIVE, encoding_of, refuse_second_mark
from bsp.inputs.repairs import LENIENT, STRICT
from bsp.inputs.sources import Opened

PROLOG_LIMIT = 1 << 28
LONG_PROLOG = 1 << 22
#: Text in which no start tag ends. Expat rescans an open token for each megabyte, so it sees no long text of this kind.
ROOTLESS = re.compile(
    rb"""(?> [^<"']++ | "[^"]*+"? | '[^']*+'?
           | <!-- [^-]*+ (?>-[^-]++)*+ -*+
           | <\? [^?]*+ (?>\?++[^>][^?]*+)*+ \?*+
           | <!
        )*+
        (?: < (?> [^>"']++ | "[^"]*+"? | '[^']*+'? )*+ )?""",
    re.VERBOSE,
)
EARLY_WHITE = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]+(?=<\?xml\s)")
START_TAG = re.compile(rb"<[A-Za-z_:\x80-\xff]")
INVALID = re.compile("[\udc80-\udcff]")
MASK = "\x7f"  # stands for an invalid byte, in as little room
VALUE_FAULTS = errors.XML_ERROR_UNDEFINED_ENTITY, errors.XML_ERROR_BAD_CHAR_REF, errors.XML_ERROR_INVALID_TOKEN

HOLDS_NUL = "XML cannot hold a NUL byte; is the file damaged?"
MENDED = "the DTD is ill-formed; its declarations were closed where they lack a '>', and the broken rest was skipped"


def _codec(name: str | None) -> str:
    try:
        return codecs.lookup(name or "utf-8").name
    except LookupError:
        return str(name)


def _masked(head: bytes) -> bytes:
    """A character that the head's end splits is left as it is."""
    text, size = codecs.utf_8_decode(head, "surrogateescape", False)
    return INVALID.sub(MASK, text).encode() + head[size:]


def _is_rootless(head: bytes) -> bool:
    """The first test is many times as fast where declarations are short."""
    return not START_TAG.search(head) or bool(ROOTLESS.fullmatch(head))


class Prolog:
    """The prolog at an offset: its `text`, what it has `declared`, and the `root_offset` at which it ends."""

    def __init__(self, opened: Opened, offset: int = 0, sought: list[str] | None = None) -> None:
        self.encoding, self.warnings = opened.encoding, set[str]()
        self._source, self._offset = opened.source, offset
        self._may_mask = self.encoding == "utf-8" and not offset
        self._parse = partial(
            Declarations, encoding=self.encoding, source=opened.source, sought=[] if sought is None else sought
        )
        size = 1 << 12
        while not self._read(head := opened.read(offset, size), len(head) < size):
            if (size := 4 * size) > PROLOG_LIMIT:
                raise self._error(f"no root element within the first {PROLOG_LIMIT >> 20} MiB", 0)
        if (nul := self.text.find(0)) >= 0:  # mending the DTD may have hidden it from expat
            raise self._error(HOLDS_NUL, nul)
        self._check_encoding()

    def _error(self, cause: str, at: int) -> InputError:
        return InputError(self._source.path, cause, self._offset + at)

    def _read(self, head: bytes, is_whole: bool) -> bool:
        """Return False if more bytes are needed. The text keeps the head's tail, so places count from the end."""
        refuse_second_mark(self._source.path, head, self._offset)
        if len(head) > LONG_PROLOG and _is_rootless(head):
            if is_whole:
                raise self._error("the input ends before its root element; is it truncated?", len(head))
            return False
        mode = self._source.mode
        masked = _masked(head) if self._may_mask and mode == LENIENT else head
        white = EARLY_WHITE.match(head) if mode != STRICT else None
        skipped = white.end() if white else 0
        text = masked[skipped:]
        declared = self._parse(text, is_whole)
        if declared.fault:
            words, at = declared.fault
            try:
                if mode != STRICT:
                    text, declared = self._read_past_faults(text, declared, is_whole)
            except EOFError:
                if not is_whole:
                    return False
            if declared.fault:
                raise self._refusal(head, words, skipped + at)
        if declared.root is None:
            return False
        self.declared, self.text = declared, head[: len(head) - len(text) + declared.root]
        self.root_offset = self._offset + len(self.text)
        base = self.root_offset - declared.root
        self.asides = [(max(base + at, 0), markup.encode(self.encoding)) for at, markup in declared.asides]
        self.invalid_bytes = [at for at, byte in enumerate(self.text) if masked[at] != byte] if masked != head else []
        if self.invalid_bytes:
            self._unmask()
        return True

    def _read_past_faults(self, text: bytes, declared: Declarations, is_whole: bool) -> tuple[bytes, Declarations]:
        if declared.subset is not None and (better := mended(text, declared.subset)):
            text, declared = better, self._parse(better, is_whole)
            self.warnings.add(f"{self._source.path}: {MENDED}")
        if declared.fault and declared.fault[0] in VALUE_FAULTS:
            # The root's values are the scanner's to judge, as every other element's are.
            tag = text.rfind(b"<", 0, declared.fault[1] + 1)
            if (
                tag >= 0
                and START_TAG.match(text, tag)
                and (bare := self._parse(text[:tag] + b"<a/>", True)).root == tag
            ):
                declared = bare
        return text, declared

    def _refusal(self, head: bytes, words: str, at: int) -> InputError:
        if head[at : at + 1] == b"\0":
            return self._error(HOLDS_NUL, at)
        found = f"found {head[at : at + 24].decode(errors='replace')!r}" if head[at:] else "found the end"
        is_invalid = self._may_mask and self._source.mode != STRICT and _masked(head)[at : at + 1] != head[at : at + 1]
        return self._error(f"expected XML, {found}: {words}" + "; --lenient reads U+FFFD for it" * is_invalid, at)

    def _unmask(self) -> None:
        if MASK.encode() in self.text:
            raise self._error("this prolog holds bytes that are not valid UTF-8", self.invalid_bytes[0])
        entities, defaults = self.declared.entities, self.declared.defaults
        entities |= {name: text.replace(MASK, "\ufffd") for name, text in entities.items() if text}
        defaults |= {key: text.replace(MASK, "\ufffd") for key, text in defaults.items()}

    @property
    def codec(self) -> str:
        """The encoding as it is declared."""
        return _codec(self.declared.encoding)

    def _check_encoding(self) -> None:
        """What precedes a declaration may have hidden it from those who chose how to decode the input."""
        is_hidden = EARLY_WHITE.match(self.text) or (self._source.mode == STRICT and self.text.startswith(UTF8_MARK))
        if self._offset or not is_hidden or self.codec.startswith(("utf-16", "utf-32")):
            return
        if NATIVE.get(self.codec, self.codec) != encoding_of(self.text[:HEAD]):
            raise self._error(f"a declaration that names {self.codec} must come first; remove what precedes it", 0)

    def check_agrees(self, first: "Prolog") -> None:
        """A chunk cannot know which document it starts in, so all are read by the rules of the first."""
        ours, theirs = self.declared, first.declared
        is_marked = self.text.startswith(UTF8_MARK) and self.encoding != "utf-8"
        for what, differs in [
            (
                "another encoding",
                is_marked or NATIVE.get(self.codec, self.codec) != NATIVE.get(first.codec, first.codec),
            ),
            ("other entities", ours.entities != theirs.entities),
            ("other rules for attributes", (ours.defaults, set(ours.typed)) != (theirs.defaults, set(theirs.typed))),
        ]:
            if differs:
                raise self._error(f"this document declares {what} than the first; give it a file of its own", 0)
