"""The grammar of XPath 1.0, whole, so that what we cannot evaluate is refused by name."""

from typing import Any

from bsp.queries.language.parsing import parse_with
from homs.numerals import DECIMAL

# Complements of ASCII compile far quicker than XML's exact ranges, and every rank pays for that.
_FIRST, _LATER = r"[^\x00-@\[-^`{-\xbf]", r"[^\x00-,\/:-@\[-^`{-\xb6]"
_NAME = f"{_FIRST}{_LATER}*"

GRAMMAR = rf"""
?any: all | any /or(?!{_LATER})/ all -> logic
?all: equality | all /and(?!{_LATER})/ equality -> logic
?equality: order | equality /!?=/ order -> comparison
?order: sum | order /[<>]=?/ sum -> comparison
?sum: product | sum /[-+]/ product -> arithmetic
?product: signed | product /\*|(div|mod)(?!{_FIRST})/ signed -> arithmetic
?signed: union | "-" signed -> negative
?union: located | union "|" located
?located: filtered | ROOT -> root | steps -> relative | SLASH steps -> absolute | filtered SLASH steps -> continued
?filtered: primary | filtered predicate
?primary: "(" any ")" | STRING -> string | NUMBER -> number | VARIABLE -> variable
        | FUNCTION "(" (any ("," any)*)? ")" -> call
steps: step (SLASH step)*
step: [AXIS] (NAME | TYPE) predicate* | DOTS -> dots
predicate: "[" any "]"

ROOT.2: /\/(?!\/|\s*([*@.]|{_FIRST}))/
SLASH: /\/\/?/
DOTS: /\.\.?/
AXIS.4: /@|[a-z-]+\s*::/
TYPE.3: /(text|node|comment|processing-instruction)\s*\([^)]*\)/
FUNCTION.2: /{_NAME}(:{_NAME})?(?=\s*\()/
NAME: /\*(:{_NAME})?|{_NAME}(:(\*|{_NAME}))?/
VARIABLE: /\${_NAME}/
NUMBER.2: /{DECIMAL}/
STRING: /"[^"\x00]*"|'[^'\x00]*'/
%ignore /[ \t\r\n]+/
"""


def parse(text: str) -> Any:
    return parse_with(GRAMMAR, "any", text)
