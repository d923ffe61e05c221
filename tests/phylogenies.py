"""Random annotated trees, and plain recursive answers about them."""

from dataclasses import dataclass, field

NAMES = ["t{}", "t_{}", "t {}", "it's({})", "é[&s=no]{}"]
STATES = ["A", "B", "C", "x y", "{1,2}"]


@dataclass
class Clade:
    name: str
    length: float
    notes: dict
    children: list = field(default_factory=list)

    def __iter__(self):
        yield self
        for child in self.children:
            yield from child

    @property
    def leaves(self):
        return [node for node in self if not node.children]


def random_tree(random, size, numbers=None):
    numbers = numbers or iter(range(10**6))
    notes = {"s": random.choice(STATES)} if random.random() < 0.7 else {}
    notes |= {"rate": random.choice(["0.5", "2", "-1.25e+00"])} if random.random() < 0.7 else {}
    name = random.choice(NAMES).format(next(numbers)) if size == 1 or random.random() < 0.3 else ""
    tree, size = Clade(name, random.randint(0, 40) / 4, notes), size - 1
    while size:
        share = size if random.random() < 0.3 else random.randint(1, size)
        tree.children.append(random_tree(random, share, numbers))
        size -= share
    return tree


def _comment(notes, random):
    if random.random() < 0.3:
        return "[&&NHX" + "".join(f":{key}={value}" for key, value in notes) + "]"
    quote = random.choice(['"', ""])
    pairs = [f"{key}={quote * ('{' not in value)}{value}{quote * ('{' not in value)}" for key, value in notes]
    return "[&" + ",".join(['rate_range={0,"s=1"}', *pairs]) + "]"


def as_newick(tree, random):
    inside = f"({','.join(as_newick(child, random) for child in tree.children)})" if tree.children else ""
    is_plain = not set(tree.name) & set(" '([")
    name = tree.name if is_plain else "'" + tree.name.replace("'", "''") + "'"
    notes = list(tree.notes.items())
    at = random.randint(0, len(notes))
    before, after = (_comment(part, random) if part else "" for part in (notes[:at], notes[at:]))
    length = random.choice([f":{tree.length}{after}", f":{after}{tree.length}"])
    return f"{inside}{name}{random.choice(['', '', '[s=1]'])}{before}{length}"


def is_marked(tree, tips):
    return any(leaf.name in tips for leaf in tree.leaves)


def sankoff(tree, state_of, states):
    if not tree.children:
        return {state: 0 if state_of(tree) in (None, state) else 10**6 for state in states}
    below = [sankoff(child, state_of, states) for child in tree.children]
    return {state: sum(min(costs[own] + (own != state) for own in states) for costs in below) for state in states}


def pruned(tree, tips):
    kept = [each for child in tree.children if (each := pruned(child, tips))]
    if len(kept) == 1:
        return Clade(kept[0].name, kept[0].length + tree.length, kept[0].notes, kept[0].children)
    return (
        Clade(tree.name, tree.length, tree.notes, kept) if kept or (not tree.children and tree.name in tips) else None
    )


def clade(tree, tips):
    kept = [child for child in tree.children if is_marked(child, tips)]
    return clade(kept[0], tips) if len(kept) == 1 else tree if is_marked(tree, tips) else None
