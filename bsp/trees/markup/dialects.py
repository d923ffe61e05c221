"""What each path of phyloXML and of Auspice's JSON means. A path is asked about once, however many nodes have it."""

import re
from typing import NamedTuple, Protocol

from bsp.shred.paths import ATTRIBUTE, ITEM, NAMED

Path = tuple[str, ...]

# SKIPPED hides all below it. What a TREE holds belongs to its root.
# A KEY's value joins its element's path, as an ITEM.
PLAIN, SKIPPED, NODE, TREE, KEY = range(5)
IN_NODE = "/"  # the first step of the paths within any node
NAME, LENGTH = ("/name",), ("/length",)
TREE_NAME = "phylogeny", "name"
TIP_NAMES = (  # of phyloXML's leaves that have no <name>, best first
    *(("taxonomy", each) for each in ("scientific_name", "code", "common_name")),
    *(("sequence", each) for each in ("name", "symbol", "accession")),
)
DECLARATION = re.compile(r"""xmlns:?([^\s=]*)\s*=\s*["']([^"']*)""")


class Field(NamedTuple):
    path: Path
    role: int = PLAIN
    column: Path = ()  # its steps make the name. An empty step keeps the user's names apart from the format's
    prefix: str = ""  # of each value, where keys are data and so share a column
    is_support: bool = False


class Dialect(Protocol):
    top: Field
    no_tree: str
    measures: tuple[Path, ...]  # columns of numbers: the length, or else those whose differences give it, best first

    def field(self, parent: Path, name: str, sort: int) -> Field: ...


class PhyloXml:
    top = Field(())
    no_tree = "expected phyloXML, but found no <clade> in a <phylogeny> of a <phyloxml>"
    measures: tuple[Path, ...] = (LENGTH,)

    def __init__(self) -> None:
        self._namespaces: dict[str, str] = {}
        self._own = ""  # the root's namespace

    def _element(self, parent: Path, tag: str) -> str:
        """Return the local name of one of phyloXML's own, and a longer name for any other."""
        name = tag.split()[0]
        prefix, _, local = name.rpartition(":")
        scope = self._namespaces | dict(DECLARATION.findall(tag))
        if not parent:
            self._own, local = scope.get(prefix, ""), local.lower()
        if scope.get(prefix, "") not in (self._own, "", "http://www.phyloxml.org"):
            return name if prefix else f"{{{scope[prefix]}}}{name}"
        if local in ("phyloxml", "phylogeny", "clade"):
            self._namespaces = scope
        return local

    def field(self, parent: Path, name: str, sort: int) -> Field:
        is_attribute = sort == ATTRIBUTE
        match path := (*parent, self._element(parent, name) if sort == NAMED else name):
            case ("phyloxml",):
                return Field(path)
            case ("phyloxml", "phylogeny"):
                return Field(("phylogeny",), TREE, ("phylogeny",))
            case (_,) | ("phyloxml", _):
                return Field(path, SKIPPED)
            case ("phylogeny" | "/", "clade") if not is_attribute:
                return Field(path, NODE)
            case ("/", "name"):
                return Field(path, column=NAME)
            case ("/", "branch_length"):
                return Field(path, column=LENGTH)
            case (*_, "property", "ref") | (*_, "confidence", "type") if is_attribute:
                return Field(path, KEY)
            case (*_, "property", _, "datatype" | "applies_to") if is_attribute:
                return Field(path, SKIPPED)
            case ("/", "confidence", *rest) if not rest or sort == ITEM:
                return Field(path, column=path[1:], is_support=True)
            case ("/", "property", _, *_):
                return Field(path, column=("", *path[2:]))
        return Field(path, column=path[path[0] == IN_NODE :])


class Auspice:
    no_tree = 'expected Auspice JSON, but found no "tree" that holds a node'
    measures: tuple[Path, ...] = (("", "div"), ("", "num_date"))

    def __init__(self, is_first_version: bool) -> None:
        self.top = Field((), NODE if is_first_version else PLAIN)
        self._name, self._attributes = ("strain", "attr") if is_first_version else ("name", "node_attrs")

    def field(self, parent: Path, name: str, sort: int) -> Field:
        match path := (*parent, name):
            case ("tree",) | ("/", "children"):
                return Field(path, NODE)
            case (_,):
                return Field(path, SKIPPED)
            case ("/", key) if key == self._name:
                return Field(path, column=NAME)
            case ("/", "branch_attrs", "mutations", gene) | ("/", "aa_muts", gene):
                return Field(path, column=(path[-2],), prefix=f"{gene}:")
            case ("/", "node_attrs", trait, "confidence", state):
                return Field(path, column=("", trait, "confidence"), prefix=f"{state}:")
            case ("/", "attr", trait, state) if trait.endswith("_confidence"):
                return Field(path, column=("", trait), prefix=f"{state}:")
            case ("/", "node_attrs", trait, "value"):
                return Field(path, column=("", trait))
            case ("/", key, _, *_) if key == self._attributes:
                return Field(path, column=("", *path[2:]))
            case ("/", "branch_attrs", _, *_):
                return Field(path, column=path[2:])
        return Field(path, column=path[1:])
