"""An annotation cannot hold every text. The Newick that stands for a table has XML's references, and so can."""

import re

ESCAPED = {character: f"&#{ord(character)};" for character in '&[]"\t\r\n'}
ID = ""  # the attribute that holds a row's id, since no column has this name


def escaped_key(key: str) -> str:
    return re.sub(r"\W", lambda found: f"%{ord(found[0])}%", key) or "%"
