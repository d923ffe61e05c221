"""Random XML documents and random XPath queries over them."""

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


def document(random, nodes):
    def element(budget):
        name = random.choice(["a", "a", "b", "b", "p:c"])
        values = ["1", "2", "x", " x\n y", "&e;&#10;", ""]
        attributes = "".join(f' {key}="{random.choice(values)}"' for key in ("i", "j") if random.random() < 0.4)
        parts = [random.choice(TEXTS)]
        while budget > 1:
            share = random.randint(1, budget - 1)
            parts, budget = [*parts, element(share), random.choice(TEXTS), random.choice(TEXTS[:4])], budget - share
        declaration = ' xmlns:p="urn:p"' * (name == "p:c" and random.random() < 0.2)
        inside = "".join(parts)
        return f"<{name}{attributes}{declaration}" + (f">{inside}</{name}>" if inside else "/>")

    trees = element(nodes // 2) + random.choice(TEXTS) + element(nodes // 2)
    return (
        f'<!DOCTYPE a [<!ENTITY f "1"><!ENTITY e "x&f;&#9;&lt;">]>\n<a xmlns:p="urn:p" i="1">{trees}</a>\n<!--end-->\n'
    )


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
        return self.pick([path, path, f"string-join({path} | {path}/@i, '; ')", f"{self.pick(functions)}({path})"])
