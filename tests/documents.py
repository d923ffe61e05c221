"""Random XML documents and random XPath queries over them."""

import re

NAMESPACES = {"p": "urn:p"}
TEXTS = [
    "",
    "",
    "x",
    "1",
    " 2 ",
    "x y",
    "\r\n",
    "-1.5",
    "é",
    "&amp;",
    "&#120;",
    "&e;",
    "<![CDATA[<a>x]]>",
    "<!--<a>-->",
    "<?a x?>",
    "  x\ty ",
]
LITERALS = ["'x'", "''", "'1'", "'x y'", "'xx'", "' '", "'é'", "'a'", "'&'"]
COMPARISONS = ["=", "!=", "<", "<=", ">", ">="]


ATTLISTS = [
    '<!ATTLIST a j CDATA "2">',
    "<!ATTLIST b i NMTOKENS #IMPLIED j NMTOKEN ' 1 '><!ATTLIST b j CDATA 'ignored'>",
    "<!ATTLIST p:c i (1|x) #IMPLIED k CDATA #FIXED 'é&quot;&#9;&f;'>",
    '<!ATTLIST b xmlns:q CDATA "urn:p">',
    '<!ENTITY unused SYSTEM "unused.xml"><!ENTITY tags "<b/>">',
]
URIS = ["urn:p", "urn:p", "urn:&#112;", "urn:other"]


def document(random, nodes):
    rules = "".join(rule for rule in ATTLISTS if random.random() < 0.2)
    values = ["1", "2", "x", " x\n y", "&e;&#10;", "", "&#32;1  "]

    def element(budget):
        name = random.choice(["a", "a", "a", "b", "b", "b", "p:c", "q:c"])
        keys = [key for key in ("i", "j") if random.random() < 0.4]
        attributes = "".join(f' {key}="{random.choice(values)}"' for key in keys)
        attributes += "".join(f' xmlns:{prefix}="{random.choice(URIS)}"' for prefix in "pq" if random.random() < 0.15)
        parts = [random.choice(TEXTS)]
        while budget > 1:
            share = random.randint(1, budget - 1)
            parts, budget = [*parts, element(share), random.choice(TEXTS), random.choice(TEXTS[:4])], budget - share
        inside = "".join(parts)
        return f"<{name}{attributes}" + (f">{inside}</{name}>" if inside else "/>")

    trees = element(nodes // 2) + random.choice(TEXTS) + element(nodes // 2)
    prolog = f'<!DOCTYPE a [<!ENTITY f "1"><!ENTITY e "x&f;&#9;&lt;">{rules}]>'
    return f'{prolog}\n<a xmlns:p="urn:p" xmlns:q="urn:q" i="1">{trees}</a>\n<!--end-->\n'


class Queries:
    def __init__(self, random):
        self.pick, self.chance = random.choice, lambda odds: random.random() < odds

    def step(self, depth):
        if self.chance(0.07):
            return self.pick(["..", ".", "parent::a", "parent::*"])
        axis = self.pick([""] * 8 + ["descendant::", "descendant-or-self::", "self::"])
        predicates = [self.predicate(depth - 1) for _ in range(2) if depth > 0 and self.chance(0.25)]
        if not axis and self.chance(0.2):
            positions = [
                "1",
                "2",
                "last()",
                "position()>1",
                "position()<last()",
                "position()<=2 and @i",
                "3>position() or position()=last()",
            ]
            predicates.insert(self.pick([0, 1]), self.pick(positions))
        return axis + self.pick(["a", "a", "b", "b", "*", "p:*", "p:c"]) + "".join(f"[{each}]" for each in predicates)

    def relative(self, depth):
        ends = ["@i", "@j", "@*", "text()", "text()[1]", "text()[last()]", "@i[.=1]", "text()[contains(.,'x')]"]
        if self.chance(0.15):
            return self.pick([*ends, "."])
        path = self.pick(["", "", "", ".//"]) + self.step(depth)
        while self.chance(0.3):
            path += self.pick(["/", "/", "//"]) + self.step(depth)
        return path + (self.pick(["/", "//"]) + self.pick(ends) if self.chance(0.25) else "")

    def paths(self, depth, lead=lambda: ""):
        return lead() + self.relative(depth) + (f" | {lead()}{self.relative(0)}" if self.chance(0.1) else "")

    def absolute(self, depth):
        return self.paths(depth, lambda: self.pick(["//", "//", "//", "/a/", "/*/*/", "/"]))

    def text(self, depth):
        path = self.pick([".", self.paths(depth)])
        return self.pick(
            [path, f"normalize-space({path})", f"string({path})", f"name({path})", f"local-name({path})", "name()"]
        )

    def predicate(self, depth):
        comparison, number, literal = self.pick(COMPARISONS), self.pick(["0", "1", "2", "-1.5"]), self.pick(LITERALS)
        return self.pick(
            [
                lambda: self.paths(depth),
                lambda: self.paths(depth),
                lambda: f"not({self.predicate(depth - 1)})",
                lambda: f"({self.predicate(depth - 1)}) {self.pick(['and', 'or'])} {self.paths(depth)}",
                lambda: f"{self.paths(depth)} {comparison} {self.pick([number, literal])}",
                lambda: f"{self.pick([number, literal])} {comparison} {self.text(depth)}",
                lambda: f"{self.pick(['count', 'sum', 'number'])}({self.paths(depth)}) {comparison} {number}",
                lambda: f"{self.pick(['contains', 'starts-with'])}({self.text(depth)}, {literal})",
                lambda: f"string-length({self.text(depth)}) {comparison} {self.pick('0123')}",
            ]
        )()

    def value(self):
        return f"{self.pick(['count'] * 5 + ['sum', 'string', 'number', 'boolean', 'name'])}({self.absolute(2)})"

    def column(self):
        path = self.pick(["", "", "", "../", "../../"]) + self.relative(1)
        functions = ["count", "sum", "number", "string", "normalize-space", "string-length", "local-name", "not"]
        joined, called = f"string-join({path} | {path}/@i, '; ')", f"{self.pick(functions)}({path})"
        own = f"{self.pick(['.', '..', 'name()', 'string-length()'])} {self.pick(COMPARISONS)} {self.pick(LITERALS)}"
        return self.pick([path, path, joined, called, own, f"boolean({self.predicate(1)})", self.pick([".", ".."])])


def lxml_column(tree, selection, column):
    """Evaluate a column from each node. Only a predicate can start from an attribute, a text or the document."""
    cells = []
    functions = {"cell": cells.append, "start": lambda: cells.append([]), "part": lambda text: cells[-1].append(text)}
    extensions = {(None, name): lambda _, *values, f=f: bool(f(*values)) for name, f in functions.items()}
    joined = re.fullmatch(r"string-join\((.*), '(.*)'\)", column)
    is_path = not joined and isinstance(tree.xpath(column, namespaces=NAMESPACES), list)
    nodes = joined[1] if joined else f"({column})[1]"
    test = f"start() or ({nodes})[part(string())]" if joined or is_path else f"cell({column})"
    tree.xpath(f"({selection})[{test}]", namespaces=NAMESPACES, extensions=extensions)
    if joined or is_path:
        return [joined[2].join(parts) if joined else parts[0] if parts else None for parts in cells]
    return [None if cell != cell else cell for cell in cells]
