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
    "<?b?><!---->",
    "Xé",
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
        attributes += f' xml:lang="{random.choice(["x", "X-y", "xy"])}"' * (random.random() < 0.1)
        parts = [random.choice(TEXTS)]
        while budget > 1:
            share = random.randint(1, budget - 1)
            parts, budget = [*parts, element(share), random.choice(TEXTS), random.choice(TEXTS[:4])], budget - share
        inside = "".join(parts)
        return f"<{name}{attributes}" + (f">{inside}</{name}>" if inside else "/>")

    trees = element(nodes // 2) + random.choice(TEXTS) + element(nodes // 2)
    prolog = f'<!DOCTYPE a [<!ENTITY f "1"><!ENTITY e "x&f;&#9;&lt;">{rules}]>'
    before, after = (random.choice(["", "", "<!--x-->", "<?a 1?>\n"]) for _ in range(2))
    return f'{before}{prolog}{after}\n<a xmlns:p="urn:p" xmlns:q="urn:q" i="1">{trees}</a>\n<!--end-->\n'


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


class AllOfXPath(Queries):
    """It adds what only whole records can answer."""

    def step(self, depth):
        if self.chance(0.45):
            return super().step(depth)
        axes = ["following-sibling::", "preceding-sibling::", "ancestor::", "ancestor-or-self::"]
        axis = self.pick([*axes, *axes, "", "", "", "parent::", "self::", "descendant::", "descendant-or-self::", "@"])
        kinds = ["node()", "node()", "text()", "comment()", "processing-instruction()", "processing-instruction('a')"]
        predicates = (self.position(depth) if self.chance(0.6) else self.predicate(depth - 1) for _ in range(3))
        kept = [next(predicates) for _ in range(3) if self.chance(0.25 if depth > 0 else 0.1 * (depth == 0))]
        test = self.pick(kinds if self.chance(0.3) else ["*", "i"] if axis == "@" else ["a", "b", "*", "*"])
        return axis + test + "".join(f"[{each}]" for each in kept)

    def position(self, depth):
        bound = self.pick(["1", "2", "last()", "last()-1", "last() div 2", "1.5", "0 div 0"])
        others = ["position() mod 2 = 0", "position() > 1 and position() < last()", "last() > 1", "number(@i)"]
        compared = f"position() {self.pick(COMPARISONS)} {bound}"
        return self.pick(["1", "1", bound, bound, compared, self.pick(others), f"{compared} or @i"])

    def paths(self, depth, lead=lambda: ""):
        paths = super().paths(depth, lead)
        if self.chance(0.85):
            return paths
        return f"({paths})[{self.position(depth)}]" + self.pick(["", "", f"/{self.step(0)}"])

    def number(self, depth, paths):
        if depth <= 0:
            return self.pick(
                ["1", "2", "0", "-1.5", "0.5", f"count({paths(0)})", f"number({paths(0)})", f"sum({paths(0)})"]
            )
        one, other = self.number(depth - 1, paths), self.number(0, paths)
        return self.pick(
            [
                f"{one} {self.pick(['+', '-', '*', 'mod'])} {other}",
                f"({one} div {self.pick(['2', '0', '-4'])})",
                f"-({one})",
                f"{self.pick(['floor', 'ceiling', 'round'])}({one})",
                f"string-length({self.string(depth - 1, paths)})",
                f"number({paths(0)} = {self.pick(LITERALS)})",
            ]
        )

    def string(self, depth, paths):
        if depth <= 0:
            function = self.pick(["string", "string", "name", "local-name", "namespace-uri", "normalize-space"])
            return self.pick(LITERALS) if self.chance(0.3) else f"{function}({paths(0)})"
        one, other, number = self.string(depth - 1, paths), self.string(0, paths), self.number(depth - 1, paths)
        return self.pick(
            [
                f"concat({one}, {other}, {self.pick(['true()', number, other])})",
                f"{self.pick(['substring-before', 'substring-after'])}({one}, {other})",
                f"substring({one}, {number}{self.pick(['', ', ' + self.number(0, paths)])})",
                f"translate({one}, {self.pick([other, repr('xé1x')])}, {self.pick([other, repr('éy')])})",
                f"string({number})",
            ]
        )

    def truth(self, depth, paths):
        def operand():
            return self.pick([self.number, self.string, lambda *_: paths(0), lambda *_: paths(0), lambda *_: "true()"])(
                self.pick([0, 0, 1]), paths
            )

        if self.chance(0.7):
            return f"{operand()} {self.pick(COMPARISONS)} {operand()}"
        pair = f"{self.string(1, paths)}, {self.string(0, paths)}"
        return self.pick([f"contains({pair})", f"starts-with({pair})", f"boolean({operand()})", "lang('x')"])

    def predicate(self, depth):
        return (
            self.truth(depth, lambda _: self.paths(depth - 1))
            if depth >= 0 and self.chance(0.5)
            else super().predicate(depth)
        )

    def value(self):
        if self.chance(0.6):
            return super().value()
        return self.pick([self.number, self.string, self.truth])(2, self.absolute)

    def column(self):
        return (
            super().column() if self.chance(0.5) else self.pick([self.number, self.string, self.truth])(2, self.paths)
        )


def lxml_column(tree, selection, column, keeps_nan=False):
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
    return [None if cell != cell and not keeps_nan else cell for cell in cells]
