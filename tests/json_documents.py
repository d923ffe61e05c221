"""Random JSON values, their spellings, and random JSONPath queries."""

import json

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


def in_document_order(nodes, root):
    """Return the values of another library's nodes, each once."""

    def place(location):
        value, indices = root, []
        for step in location:
            indices.append(list(value).index(step) if isinstance(value, dict) else step)
            value = value[step]
        return indices

    found = {node.location: node.value for node in nodes}
    return [found[location] for location in sorted(found, key=place)]


def _filter(random, depth):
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
    return random.choice([json.dumps(random.choice(KEYS)), "'a'", "*", "0", "1", "1:", ":2", "::2", "1:4:2", "1::3"])


def _segment(random, depth):
    if random.random() < 0.3:
        return random.choice([".", ".."]) + random.choice("ab**")
    selectors = [_selector(random, depth) for _ in range(random.choice([1, 1, 1, 2]))]
    return random.choice(["", "", ".."]) + f"[{', '.join(selectors)}]"


def random_query(random):
    return "$" + "".join(_segment(random, 2) for _ in range(random.choice([0, 1, 1, 1, 2, 2])))
