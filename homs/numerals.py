"""How a number is spelled in text."""

#: Without its sign. Python, RE2 and Lark all read this pattern alike.
DECIMAL = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
