"""Seeded, irregular XML and JSON. Each path has a habit, which most of its values follow and a late one may break."""

import json
import random
from typing import NamedTuple

URIS = ["urn:a", "urn:b"]
XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE root [<!ENTITY who "Zoë &#38;amp; co">]>\n'
XML_TEXTS = {
    "integers": ["0", "7", "-12", "2024", "9007199254740993", "9223372036854775807"],
    "prices": ["12.50", "3.00", "0.10", "-1.25"],
    "measures": ["48.1", "48.125", "7", "-0.003", "0.30000000000000004"],
    "odd numbers": ["1.1", "1.10", "7.0", "007", "1e5", "+3", ".5", "-0", "99999999999999.999", "9223372036854775808"],
    "booleans": ["true", "false"],
    "dates": ["2024-03-01", "1999-12-31"],
    "times": ["2024-03-01T10:00:00", "1970-01-01T00:00:01"],
    "odd times": ["2024-03-01T10:00:00Z", "2024-03-01T10:00:00+01:00", "2024-02-30"],
    "blanks": ["", " ", "  ", "\n\t"],
    "words": [
        "plain",
        "é 木 🌳",
        "a &amp; b &lt; c",
        "&#x41;&#10;&#13;",
        "&who;",
        " padded ",
        "a\r\nb",
        "it's > 1",
        "null",
    ],
}
XML_CONTENT = ["<![CDATA[</item><a>&]]>", "1<![CDATA[2]]>3", "4<!-- </a> -->2", "x<?pi <a>?>y", '"quoted"']
JSON_TEXTS = {
    "integers": ["0", "7", "-12", "9007199254740993", "-9223372036854775808"],
    "fractions": ["1.5", "-0.25", "3", "1e3", "2.5E-3", "43.420273000000009", "1.0"],
    "odd numbers": ["9223372036854775808", "123456789012345678901234567890", "1.10", "-0", "1E+2"],
    "booleans": ["true", "false"],
    "nulls": ["null"],
    "numerals": ['"0005"', '"12"', '"true"', '"2024-03-01"', '"null"', '""'],
    "words": ['"plain"', '"é 木 🌳"', r'"\"\\\/\b\n\t"', r'"\u00e9\ud83c\udf33\u0000"', '"},{\\"a\\":["', '" "'],
}
NAMES = ["id", "name", "a", "b", "tag", "note", "v", "naïve", "x-y.z"]
KEYS = [*NAMES, "a b", 'q"uote', "木", "", "ID"]


class Case(NamedTuple):
    seed: int
    extension: str
    documents: list[str]

    def write(self, folder, is_split=False):
        """Write one file, or a file for each few documents. Return their paths."""
        size = len(self.documents) if not is_split else 1 + 3 * (self.extension == "jsonl")
        paths = []
        for start in range(0, len(self.documents), size):
            paths.append(folder / f"{self.seed}-{f'part{start:03}' if is_split else 'whole'}.{self.extension}")
            paths[-1].write_bytes("".join(self.documents[start : start + size]).encode())
        return paths


class Habits(random.Random):
    """`oddness` is the chance that a node breaks its path's habit."""

    def __init__(self, seed):
        super().__init__(seed)
        self.oddness = 0.0

    def is_odd(self):
        return self.random() < self.oddness

    def records(self, count, record):
        """The last few are the irregular ones, or all are, or none."""
        early, late = self.choice([(0, 0), (0, 0.3), (0, 0.3), (0.08, 0.08)])
        made = []
        for number in range(count):
            self.oddness = late if number >= count - 2 else early
            made.append(record())
        self.oddness = 0.0
        return made


class Xml(Habits):
    def habit(self, depth):
        kind = self.choice(["text"] * 4 + ["struct", "struct", "mixed"] * (depth > 0))
        names = self.sample(NAMES, self.randint(1, 4)) if kind != "text" else []
        return {
            "kind": kind,
            "texts": self.choice(list(XML_TEXTS)),
            "attributes": {self.name(each): self.choice(list(XML_TEXTS)) for each in self.sample(NAMES, self.few())},
            "children": {self.name(each): (self.habit(depth - 1), self.choice([1, 1, 3])) for each in names},
        }

    def few(self):
        return self.choice([0, 0, 0, 1, 3])

    def name(self, local):
        return self.choice([None, None, None, *URIS]), local

    def text(self, family):
        return self.choice(XML_TEXTS[self.choice(list(XML_TEXTS)) if self.is_odd() else family])

    def element(self, name, habit):
        """A namespace comes under the root's prefix, under one of the element's own, or as the default."""
        habit = self.habit(1) if self.is_odd() else habit
        (uri, tag), heads = name, []
        way = self.choice(["root", "root", "own", "default"]) if uri else None
        if way == "default" and habit["kind"] == "text":
            heads.append(f'xmlns="{uri}"')
        elif way == "own":
            tag, heads = f"own:{tag}", [f'xmlns:own="{uri}"']
        elif uri:
            tag = f"{self.prefixes[uri]}:{tag}"
        for (uri, local), family in habit["attributes"].items():
            if self.random() < 0.8:
                heads.append(f'{self.prefixes[uri] + ":" if uri else ""}{local}="{self.text(family)}"')
        if self.is_odd():
            heads.append(f"late{self.randrange(3)} = '{self.randrange(9)}'")
        if self.random() < 0.04:
            return f'<{" ".join([tag, *heads])} xsi:nil="true"/>'
        content = self.content(habit)
        return f"<{' '.join([tag, *heads])}" + (f">{content}</{tag}>" if content or self.random() < 0.5 else "/>")

    def content(self, habit):
        if habit["kind"] == "text":
            is_marked = habit["texts"] == "words" and self.random() < 0.4
            return self.choice(XML_CONTENT) if is_marked else self.text(habit["texts"])
        children = [
            self.element(name, child)
            for name, (child, most) in habit["children"].items()
            for _ in range(self.randint(0, most) if self.random() < 0.5 else 1 + self.is_odd())
        ]
        if habit["kind"] == "mixed" or self.is_odd():
            children += [self.choice([" ", "some ", "&who;", *XML_CONTENT]) for _ in range(self.randint(0, 3))]
            self.shuffle(children)
        return self.indent.join(["", *children, ""]) if children else ""

    def documents(self):
        def struct():
            return next(habit for habit in iter(lambda: self.habit(2), None) if habit["kind"] == "struct")

        collections = {
            holder: {self.name(name): self.choice([struct, struct, lambda: self.habit(0)])() for name in names}
            for holder, names in self.sample(
                [("", ["item"]), ("sales", ["item"]), ("map", ["node", "way"]), ("log", ["entry"])], self.randint(1, 3)
            )
        }
        head, has_head = struct(), self.random() < 0.6
        for number in range(self.choice([1, 1, 2, 4])):
            self.prefixes = dict(zip(URIS, self.sample(["p", "q", "r"], 2), strict=True))
            self.indent, parts = self.choice(["", "\n  "]), []
            for holder, habits in collections.items():
                kinds = list(habits.items())
                records = self.records(self.choice([2, 5, 20]), lambda kinds=kinds: self.element(*self.choice(kinds)))
                body = self.indent.join(records)
                parts.append(f"<{holder}>{body}</{holder}>" if holder else body)
            if has_head:
                parts.insert(self.choice([0, len(parts)]), self.element((None, "head"), head))
            heads = [XSI, *(f'xmlns:{prefix}="{uri}"' for uri, prefix in self.prefixes.items())]
            heads += [f'n="{number}"'] * has_head
            yield f"{PROLOG}<root {' '.join(heads)}>{self.indent.join(parts)}</root>\n"


class Json(Habits):
    def habit(self, depth, kind=None):
        kind = kind or self.choice(["scalar"] * 5 + ["object", "object", "array", "array", "sparse"] * (depth > 0))
        if kind == "object":
            return kind, {key: self.habit(depth - 1) for key in self.sample(KEYS, self.randint(1, 5))}
        return kind, self.choice(list(JSON_TEXTS)) if kind == "scalar" else self.habit(depth - 1)

    def members(self, pairs):
        def spelled(key):
            is_escaped = key[:1] == "a" and self.random() < 0.1
            return '"\\u0061' + json.dumps(key)[2:] if is_escaped else json.dumps(key, ensure_ascii=self.random() < 0.3)

        return "{" + f",{self.space}".join(f"{spelled(key)}:{self.space}{value}" for key, value in pairs) + "}"

    def value(self, habit):
        kind, inner = self.habit(1) if self.is_odd() else habit
        if self.random() < 0.04:
            return "null"
        if kind == "scalar":
            return self.choice(JSON_TEXTS[inner])
        if kind == "array":
            return "[" + f",{self.space}".join(self.value(inner) for _ in range(self.randint(0, 3))) + "]"
        if kind == "sparse":
            return self.members((f"k{n}", self.value(inner)) for n in self.sample(range(600), self.choice([0, 2, 20])))
        pairs = [(key, self.value(each)) for key, each in inner.items() if self.random() < 0.85]
        if self.is_odd():  # a new key, or one again
            key = self.choice(["late", "later", *inner])
            pairs.insert(self.randint(0, len(pairs)), (key, self.value(inner.get(key) or self.habit(1))))
        return self.members(pairs)

    def collection(self, habit):
        return self.records(self.choice([2, 5, 25]), lambda: self.value(habit))

    def record(self):
        return self.habit(3, self.choice(["object"] * 6 + ["scalar", "array", "sparse"]))

    def lines(self):
        self.space = self.choice(["", " "])
        return [line + "\n" for line in self.collection(self.record())]

    def documents(self):
        """Each takes several lines, so that a file of them is no JSON Lines."""
        self.space = self.choice(["", " ", "\n "])
        habits = {name: self.record() for name in self.sample(["items", "links", "data"], self.randint(1, 3))}
        head, layout = self.habit(2, "object"), self.choice(["array", "flat", "flat", "nested", "map"])
        for number in range(self.choice([1, 1, 2, 4])):
            arrays = [(name, "[\n" + ",\n".join(self.collection(each)) + "]") for name, each in habits.items()]
            if layout == "array":
                yield arrays[0][1] + "\n"
                continue
            if layout == "map":
                values = self.records(230, lambda: self.value(("object", {"n": ("scalar", "words"), "h": head})))
                arrays.append(("by", self.members((f"u{number}-{n}", value) for n, value in enumerate(values))))
            if layout == "nested":
                arrays = [("result", self.members([("page", number), *arrays]))]
            arrays.insert(self.choice([0, len(arrays)]), ("head", self.value(head)))
            yield self.members(arrays) + "\n"


def case(seed):
    """Half of the seeds give XML, a quarter JSON, and a quarter JSON Lines."""
    if seed % 2 == 0:
        return Case(seed, "xml", list(Xml(seed).documents()))
    if seed % 4 == 1:
        return Case(seed, "json", list(Json(seed).documents()))
    return Case(seed, "jsonl", Json(seed).lines())
