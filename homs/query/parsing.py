"""Parse a query by its language's grammar."""

from functools import cache
from typing import Any

from homs.query.form import syntax_error


@cache
def _parser(grammar: str, start: str) -> Any:
    from lark import Lark

    return Lark(grammar, start=start, parser="lalr")


def parse_with(grammar: str, start: str, text: str) -> Any:
    from lark import UnexpectedInput

    try:
        return _parser(grammar, start).parse(text)
    except UnexpectedInput as error:
        is_at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        raise syntax_error(text, len(text) if is_at_end else error.pos_in_stream or 0) from None
