"""Have lark turn a grammar into plain tables, which `parsing.py` keeps and follows."""

from collections.abc import Iterator
from typing import Any

from lark import Lark
from lark.parsers.lalr_analysis import Shift


def _terminals(lexer: Any) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield them in the order that they are tried, each with the literals that it would match too."""
    for terminal in lexer.scanner.terminals:
        literals = lexer.callback[terminal.name].scanner.terminals if terminal.name in lexer.callback else ()
        yield terminal.name, {literal.pattern.value: literal.name for literal in literals}


def _rule(rule: Any) -> tuple[str, str, bool, list[str]]:
    """Return its symbol, its node's name, whether an only child replaces the node, and what becomes of each part."""
    symbols, parts = iter(rule.expansion), []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            parts.append("absent")
        elif (symbol := next(symbols)).is_term:
            parts.append("drop" if symbol.filter_out else "keep")
        else:
            parts.append("splice" if symbol.name.startswith("_") else "keep")
    return rule.origin.name, rule.alias or rule.origin.name, rule.options.expand1 and not rule.alias, parts


def tables_of(grammar: str, start: str) -> dict[str, Any]:
    """An action is the state to shift to, or the complement of the rule to reduce by."""
    lark: Any = Lark(grammar, start=start, parser="lalr")
    table, lexers = lark.parser.parser._parse_table, lark.parser.lexer.lexers
    rules = {rule: number for number, rule in enumerate(lark.rules)}
    states = range(len(table.states))
    return {
        "patterns": {terminal.name: terminal.pattern.to_regexp() for terminal in lark.terminals},
        "ignored": list(lark.ignore_tokens),
        "rules": list(map(_rule, rules)),
        "terminals": [dict(_terminals(lexers[state])) for state in states],
        "actions": [
            {symbol: to if action is Shift else ~rules[to] for symbol, (action, to) in table.states[state].items()}
            for state in states
        ],
        "first": table.start_states[start],
        "last": table.end_states[start],
    }
