"""What the commands before a NEXUS tree say about the names of its leaves."""

from bsp.formats.newick.nexus_commands import Commands, Name

Taxa = list[tuple[bytes, list[Name]]]  # each list, with its block's title


def folded(name: Name) -> bytes:
    return name.meaning.decode().lower().encode()


def _keys_of(name: bytes) -> set[bytes]:
    """A kernel lowers only ASCII letters, so a name with others is listed in each usual case."""
    if name.isascii():
        return {name.lower()}
    text = name.decode()
    return {form.encode().lower() for form in (text, text.lower(), text.upper(), text.title(), text.capitalize())}


def _loose_keys_of(name: Name) -> set[bytes]:
    """Some programs quote a name in one place and not in another, and keep its underscores in both."""
    return _keys_of(name.text) | _keys_of(name.text.replace(b"_", b" ")) if b"_" in name.text else set()


class Header:
    """The commands from some place up to the next tree of a TREES block."""

    def __init__(self, commands: Commands, reads_names: bool) -> None:
        self.tree_at: int | None = None
        self.renames = False  # whether the table of the tree before it ends here
        self.taxa: Taxa = []
        self.link: bytes | None = None
        self.translations: list[tuple[Name, Name]] = []
        self.warnings: set[str] = set()
        title = b""
        for keyword, offset in commands:
            block = commands.block
            if keyword in (b"tree", b"utree"):
                if block == b"trees":
                    self.tree_at = offset
                    break
                if not block:
                    raise commands.error("this TREE is outside every block; is there a stray 'End;' before it?", offset)
            elif keyword in (b"begin", b"end", b"endblock"):
                commands.block = commands.word().lower() if keyword == b"begin" else b""
                self.renames, self.link, self.translations, title = reads_names, None, [], b""
            elif not reads_names:
                continue
            elif keyword == b"title" and block == b"taxa":
                title = b" ".join(commands.arguments()).lower()
            elif keyword == b"taxlabels":
                self.taxa.append((title, commands.labels()))
            elif keyword == b"link" and block == b"trees":
                words = [word.lower() for word in commands.arguments()]
                self.link = dict(zip(words[::2], words[1::2], strict=False)).get(b"taxa", self.link)
            elif keyword == b"translate" and block == b"trees":
                self.renames, self.translations = True, commands.translations()

    def _linked(self, taxa: Taxa) -> list[Name] | None:
        """Return the latest taxa that fit. A lone list needs no title."""
        fitting = [labels for title, labels in taxa if self.link in (None, title) or (len(taxa) == 1 and not title)]
        return fitting[-1] if fitting else None

    def names(self, taxa: Taxa, has_other_taxa: bool) -> dict[bytes, Name]:
        """Map what a leaf's label means to its name: by TRANSLATE, else as a taxon's label, else as its number."""
        labels, translated = self._linked(taxa), dict[bytes, tuple[Name, Name]]()
        if labels is None and (taxa or has_other_taxa) and not self.translations:
            self.warnings.add("cannot tell which TAXA block a TREES block uses, so numbered leaves keep their numbers")
        labels, repeated = labels or [], []
        for key, name in self.translations:
            if folded(key) in translated:
                repeated.append(key.text)
            translated[folded(key)] = key, name
        if repeated:
            self.warnings.add(f"TRANSLATE repeats the key {repeated[0].decode()!r}; its last name is used")
        plain = [label for label in labels if folded(label) not in translated]
        return (
            {b"%d" % number: label for number, label in enumerate(labels, 1)}
            | {key: label for label in plain for key in _loose_keys_of(label)}
            | {form: name for key, name in translated.values() for form in _loose_keys_of(key)}
            | {key: label for label in plain for key in _keys_of(label.meaning)}
            | {label.meaning: label for label in plain}  # two taxa may differ only in case
            | {form: name for key, name in translated.values() for form in _keys_of(key.meaning)}
        )
