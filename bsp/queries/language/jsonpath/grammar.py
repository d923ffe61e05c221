"""The grammar of RFC 9535, and the short way of writing a column."""

import re
from typing import Any

from bsp.queries.language.form import syntax_error
from bsp.queries.language.parsing import parse_with

_FIRST = r"[^\x00-@\[-^`{-\x7f]"
_NAME = rf"{_FIRST}[^\x00-\/:-@\[-^`{{-\x7f]*"

# `^` and some functions are ours.
GRAMMAR = rf"""
?any: all ("||" all)*
?all: test ("&&" test)*
?test: operand | group | "!" (path | call | group) -> negation | operand /[=!]=|[<>]=?/ operand -> comparison
group: "(" any ")"
?operand: path | call | STRING -> string | NUMBER -> number | /true|false|null/ -> constant
call: FUNCTION (any ("," any)*)? ")"
path: /\$|@\^*|\^+/ segment*
segment: DOTTED | [DESCENT] "[" selector ("," selector)* "]"
?selector: STRING -> name | "*" -> wildcard | NUMBER -> index | "?" any -> filter
         | [NUMBER] ":" [NUMBER] [":" [NUMBER]] -> slice

DOTTED: /\.\.?(\*|{_NAME})/
DESCENT: /\.\.(?=\[)/
FUNCTION.2: /[a-z][-a-z0-9_]*\(/
NUMBER: /-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?/
STRING: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/
%ignore /[ \t\r\n]+/
"""
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
TOKENS = re.compile(rf"(?s){_STRING}|[a-z][-a-z0-9_]*\(|-?[0-9][-+.0-9eE]*|{_NAME}|.")
LITERAL = re.compile("true|false|null")


def _with_starts(text: str) -> str:
    """Give each of a column's own paths its `@`. Those in its brackets belong to filters."""
    spelled, depth, wants_operand = list[str](), 0, True
    for token in TOKENS.findall(text):
        is_literal = len(spelled) and LITERAL.fullmatch(token)  # first, `true` is a key
        if wants_operand and not depth and not is_literal and not token.endswith("("):
            start = "@" if token in ".[" else "@." if re.match(rf"\*|{_FIRST}", token) else ""
            token = "@" if token == "$" else start + token
        spelled.append(token)
        depth += (token[-1] == "[") - (token == "]")
        wants_operand = wants_operand if token.isspace() else token[-1] in "(,=<>!&|"
    return "".join(spelled)


def parse_query(text: str) -> Any:
    if not text.startswith("$"):
        raise syntax_error(text, 0, "a query starts with '$'")
    if text != text.rstrip(" \t\r\n"):
        raise syntax_error(text, len(text) - 1, "a query cannot end in white space")
    return parse_with(GRAMMAR, "path", text)


def parse_column(text: str) -> Any:
    return parse_with(GRAMMAR, "any", _with_starts(text.strip()))
