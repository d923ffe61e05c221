"""Random forests, their spellings in each format, and a plain fold to compare with."""

import io
import re
from functools import reduce
from types import SimpleNamespace

import numpy as np

from homs import Context, Homomorphism

# A tree is (value, [children]).


def subtree_value(hom, tree):
    a = hom.label(SimpleNamespace(value=tree[0]))
    return hom.node(a, forest_value(hom, tree[1])) if tree[1] else hom.leaf(a)


def forest_value(hom, forest):
    return reduce(hom.merge, [subtree_value(hom, tree) for tree in forest], hom.unit)


def reference(hom, forest):
    return (hom.finish or (lambda x: x))(forest_value(hom, forest))


def random_tree(random, nodes, reach=3):
    """Hang each new node under one of the latest few on the rightmost path."""
    path = [(random.randint(-9, 9), [])]
    for _ in range(nodes - 1):
        del path[max(1, len(path) - random.randrange(reach)) :]
        path.append((random.randint(-9, 9), []))
        path[-2][1].append(path[-1])
    return path[0]


def plainly(options):
    return options[0]


def as_tokens(forest, pick=plainly):
    def spell(tree):
        number = pick(["{}", "{}.0", "{}e0", "{:+}"]).format(tree[0])
        return number + pick([" ", "\n", " \r\n\t"]) + "".join(map(spell, tree[1])) + pick(["/ ", "/", "/\n"])

    return (pick(["", "\ufeff", "\n"]) + "".join(map(spell, forest))).encode()


def as_npy(forest, pick=plainly):
    def spell(tree):
        return [tree[0], *(token for child in tree[1] for token in spell(child)), -(2**31)]

    np.save(file := io.BytesIO(), np.array([token for tree in forest for token in spell(tree)], np.int32))
    return file.getvalue()


XML_FILLING = [
    "",
    "",
    " é>\n",
    "<!--<a v='1'>-->",
    "<![CDATA[</a>]]]>",
    "<?p <b/>?>",
    "<!--]]>-->",
    "-->&lt;",
    "<![CDATA[<!--]]>",
]
XML_PROLOGS = ["", "\ufeff", '<?xml version="1.0"?>\r\n<!--<a>-->', '<!DOCTYPE a [<!ENTITY e "]>">]>']


def as_xml(forest, pick=plainly):
    def spell(tree):
        name = pick(["a", "b", "x:long-name-of-more-than-thirty-two-bytes", "ü"])
        value = pick([' v="{}"', " v = ' {}.0 '", ' vv="9" v="{}e0"']).format(tree[0])
        start = name + pick(["", ' t="/>"', " t='\">'"]) + (value if tree[0] else pick([value, ""])) + pick(["", "\n"])
        inside = pick(XML_FILLING) + "".join(spell(child) + pick(XML_FILLING) for child in tree[1])
        return (
            f"<{start}>{inside}</{name}{pick(['', ' '])}>" if inside else pick([f"<{start}/>", f"<{start}></{name}>"])
        )

    return (pick(XML_PROLOGS) + "".join(spell(tree) + pick(["", "\n", "<!--<a>-->"]) for tree in forest)).encode()


def as_newick(forest, pick=plainly):
    def blank():
        return pick(["", "", "", " ", "\r\n", "[(a,b);]", "[&x={1,2}['],]", "[&&NHX:S=a]"])

    def spell(tree):
        children = f"({','.join(map(spell, tree[1]))}){blank()}" if tree[1] else ""
        label = pick(["a", "", "95", "'(,);'", "'it''s [a'", "O'Brien", "é_b", "two words"])
        length = pick([":{}", ":{}.0", ":{}e+0", ":[&r=1]{}"]).format(tree[0])
        return blank() + children + label + blank() + length + blank()

    return (pick(["", "\ufeff"]) + "".join(spell(tree) + ";" + pick(["\n", "", "[end]"]) for tree in forest)).encode()


def as_nexus(forest, pick=plainly):
    def begin():
        return pick(
            ["BEGIN TREES;", "begin [a;] trees ; translate a 'x;y', b c;", "Begin Trees; Title 'tree a = (b);';"]
        )

    def other():
        return pick(["", "", "begin data; matrix 5'a (CT),[;'] 'b;';\nend;", 'BEGIN x; tree t = (a,b); set a=";";END;'])

    def spell(tree):
        header = pick(["tree t = ", "TREE * 'a=(b'=[&R]", "\tUTree t_1 [&lnP=-1,x={1,2}] = [&U] "])
        between = pick(["\n", "", "\r\nEND;" + other() + begin()])
        return header + as_newick([tree], pick).decode("utf-8-sig") + between

    start = pick(["#NEXUS\n", "\ufeff#nexus[tree a = (b);]\r\n"])
    return (start + other() + begin() + "".join(map(spell, forest)) + pick(["END;\n", "", "end;" + other()])).encode()


WRITERS = {"tokens": as_tokens, "npy": as_npy, "xml": as_xml, "nwk": as_newick, "nex": as_nexus}


def one_in_each_format(write, forest):
    """Return the files' paths. Where a format has attributes, the value is `@v`."""

    def spell(kind, tree):
        text = WRITERS[kind]([tree])
        return re.sub(rb":(-?\d+)", rb"[&v=\1]:99", text) if kind in ("nwk", "nex") else text

    return [write(f"tree.{kind}", spell(kind, tree)) for kind, tree in zip(WRITERS, forest, strict=True)]


PRIME = 1_000_003


def concatenate(x, y):
    return (x[0] * y[1] + y[0]) % PRIME, x[1] * y[1] % PRIME


def letter(code):
    return code + 500, 1009


# A hash of the whole forest's spelling: merge does not commute, and a leaf is not an empty node.
spelling_hash = Homomorphism(
    label=lambda node: node.value // 1,
    leaf=lambda a: letter(a + 100),
    node=lambda a, x: concatenate(concatenate(letter(a), x), letter(200)),
    merge=concatenate,
    unit=(0, 1),
    context=Context(
        lift=lambda a, before, after: (concatenate(letter(a), before), concatenate(after, letter(200))),
        compose=lambda outer, inner: (concatenate(outer[0], inner[0]), concatenate(inner[1], outer[1])),
        apply=lambda context, x: concatenate(concatenate(context[0], x), context[1]),
    ),
)

spelling = Homomorphism(
    leaf=lambda a: f"<{a}>",
    node=lambda a, x: f"({a} {x})",
    merge=lambda x, y: x + y,
    unit="",
    context=Context(
        lift=lambda a, before, after: (f"({a} {before}", f"{after})"),
        compose=lambda outer, inner: (outer[0] + inner[0], inner[1] + outer[1]),
        apply=lambda context, x: context[0] + x + context[1],
    ),
    exact=True,
)
