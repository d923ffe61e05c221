"""Keep users' text from giving orders to a terminal."""

import re

#: C0 but for tab and line feed; DEL and C1, also as stray bytes; and what breaks or reorders a line.
CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\udc80-\udc9f]")


def harmless(text: str) -> str:
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
