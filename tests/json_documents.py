"""Random JSON values, their spellings, and random JSONPath queries."""

import json
import re
from itertools import accumulate
from operator import getitem

import jsonpath_rfc9535

KEYS = ["a", "b", "c", "é\\", '",[', ""]
STRINGS = ["x", "y", "1", "", '"],\\', "\n😀", ":{", "null"]
NUMBERS = [0, 1, 2, -3, 1.5, 1e22]


def random_value(random, size, numbers=NUMBERS):
    if size <= 1:
        return random.choice(
            [random.choice(numbers), random.choice(STRINGS), random.choice([True, False, None, [], {}])]
        )
    shares = [random.randint(1, max(size // count, 1)) for count in [random.randint(1, 5)] for _ in range(count)]
    items = [random_value(random, min(share, size - 1), numbers) for share in shares]
    keys = random.sample(KEYS[: max(len(items), random.choice([3, 6]))], len(items))
    return items if random.random() < 0.5 else dict(zip(keys, items, strict=True))


def as_json(values, random):
    def spell(value):
        indent, separators = random.choice([(None, (",", ":")), (None, None), (1, None), ("\t", (" , ", " : "))])
        return json.dumps(value, ensure_ascii=random.random() < 0.5, indent=indent, separators=separators)

    text = random.choice(["", "\ufeff", "\n "]) + random.choice(["\n", "\n\n", " \n"]).join(map(spell, values))
    return (text + random.choice(["", "\n"])).replace("\n", random.choice(["\n", "\r\n"])).encode()


def children(value):
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def as_tree(value):
    return value if type(value) in (int, float) else 0, list(map(as_tree, children(value)))


def lines_to(nodes, root):
    """Return each of another library's nodes once, in document order, after its ancestors."""

    def place(location):
        value, indices = root, []
        for step in location:
            indices.append(list(value).index(step) if isinstance(value, dict) else step)
            value = value[step]
        return indices

    locations = sorted({node.location for node in nodes}, key=place)
    return [list(accumulate([root, *location], getitem)) for location in locations]


def in_document_order(nodes, root):
    return [line[-1] for line in lines_to(nodes, root)]


def _operand(random, depth):
    path = random.choice("@@@$") + random.choice(["", "", ".a", ".b", "[0]", "[-1]", ".a.b", "[0].a"])
    nodes = "@" + "".join(_segment(random, depth and depth - 1) for _ in range(random.randint(1, 2)))
    literal = json.dumps(random.choice([*NUMBERS, *STRINGS, True, None]))
    return random.choice([path, path, path, literal, f"length({path})", f"count({nodes})", f"value({nodes})"])


def _filter(random, depth):
    if random.random() < 0.3:
        pattern = json.dumps(random.choice(["x|y", ".", "..", "[^x]+", "\\p{L}", "\\d", "(", "n.*"]))
        pattern = random.choice([pattern, pattern, "@.a"])
        test = f"{random.choice(['match', 'search'])}(@{random.choice(['', '.b', '[0]'])}, {pattern})"
        compared = f"{_operand(random, depth)} {random.choice(['==', '!=', '<', '>='])} {_operand(random, 0)}"
        return random.choice([test, compared, compared])
    kind = random.randrange(6 if depth else 3)
    if kind == 0:
        return "@" + _segment(random, depth - 1 if depth else 0)
    if kind < 3:
        path = "@" + random.choice(["", "", ".a", ".b", "[0]", "[1]", ".a.b", "[0].a"])
        literal = json.dumps(random.choice([*NUMBERS, *STRINGS, True, False, None]))
        sides = random.sample([path, literal], 2)
        return f" {random.choice(['==', '!=', '<', '<=', '>', '>='])} ".join(sides)
    one, other = _filter(random, depth - 1), _filter(random, 0)
    return [f"!({one})", f"({one}) && {other}", f"{one} || {other}"][kind - 3]


def _selector(random, depth):
    if depth and random.random() < 0.4:
        return "?" + _filter(random, depth - 1)
    if random.random() < 0.2:
        return random.choice(["-1", "-2", "-2:", ":-1", "::-1", "-1:0:-2", "3:-9:-2", "1:-1", "::0"])
    return random.choice([json.dumps(random.choice(KEYS)), "'a'", "*", "0", "1", "1:", ":2", "::2", "1:4:2", "1::3"])


def _segment(random, depth):
    if random.random() < 0.3:
        return random.choice([".", ".."]) + random.choice("ab**")
    selectors = [_selector(random, depth) for _ in range(random.choice([1, 1, 1, 2]))]
    return random.choice(["", "", ".."]) + f"[{', '.join(selectors)}]"


def random_query(random):
    return "$" + "".join(_segment(random, 2) for _ in range(random.choice([0, 1, 1, 1, 2, 2])))


def random_column(random):
    """Return a column, and a function that computes it from the selected value and its ancestors."""
    climbs, kind = random.choice([0, 0, 0, 1, 2]), random.choice(["first", "first", "count", "sum", "max", "test"])
    if kind == "test":
        test = _filter(random, 1).replace("$", "@")
        return f"({test})", lambda line: bool(jsonpath_rfc9535.find(f"$[?{test}]", line[-1:]))
    segments = "".join(_segment(random, 1) for _ in range(random.choice([0, 1, 1, 2]))).replace("$", "@")
    is_bare = not climbs and re.match(r"\.[a-z]|\[", segments) and random.random() < 0.5
    path = segments.removeprefix(".") if is_bare else random.choice("@$"[: 2 - bool(climbs)]) + "^" * climbs + segments

    def cell(line):
        start = line[-1 - climbs :][:1] if climbs < len(line) else []
        found = [node for one in start for node in in_document_order(jsonpath_rfc9535.find(f"${segments}", one), one)]
        if kind in ("first", "count"):
            return len(found) if kind == "count" else found[0] if found else None
        if any(type(value) not in (int, float) for value in found):
            return None
        return sum(found) if kind == "sum" else max(found, default=None)

    return path if kind == "first" else f"{kind}({path})", cell
