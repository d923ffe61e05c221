"""Copies of real records that differ as other records would, so that dictionaries and codecs gain nothing unreal."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

# Group 1 or 2 is a value. Keys, tags and namespaces stay as they are.
JSON_VALUE = re.compile(rb'"(?:[^"\\]|\\.)*+"\s*:|"((?:[^"\\]|\\.)*+)"|([-\d][\d.eE+-]*)')
XML_VALUE = re.compile(rb'xmlns[:\w]*="[^"]*"|="([^"]*)"|>([^<]+)')
NUMBER = re.compile(rb"[\d.e+-]+")
ESCAPE = rb"&#?\w+;|\\u....|\\."
LETTERS = re.compile(ESCAPE + rb"|([a-z]+)")
# The end of an id, a fraction but for its last digit, or the minutes or seconds of a time.
DIGITS = re.compile(ESCAPE + rb"|(?<=\.)(\d{4,8})\d|\d+?(\d{4,8})(?!\d)|(?<=\d\d:)([0-5]\d)")
SEXAGESIMAL = 3  # the group of DIGITS that counts to 60
LONG = 32  # bytes of a text that is taken for prose, however often it occurs
WORD = 8  # and of one that is taken for a name, if it is rare


def _values(sample: bytes, value: re.Pattern[bytes]) -> list[tuple[int, int]]:
    return [match.span(match.lastindex) for match in value.finditer(sample) if match.lastindex]


def _letters(sample: bytes, values: list[tuple[int, int]]) -> np.ndarray:
    """Return the places of the small letters in long or rare texts."""
    counts = Counter(sample[start:end] for start, end in values)
    chosen, rare = np.zeros(len(sample), bool), 1 + len(values) // 5000
    for start, end in values:
        text = sample[start:end]
        if len(text) >= (WORD if counts[text] <= rare else LONG) and not NUMBER.fullmatch(text):
            for match in LETTERS.finditer(sample, start, end):
                chosen[match.start() : match.end()] = bool(match[1])
    return np.flatnonzero(chosen)


def _numbers(sample: bytes, values: list[tuple[int, int]]) -> np.ndarray:
    """Return four rows: the place of each digit to change, its power of ten, its number and their modulus."""
    digits = [
        (match.end(group) - 1 - power, 10**power, int(match[group]), 60 if group == SEXAGESIMAL else 10**width)
        for start, end in values
        for match in DIGITS.finditer(sample, start, end)
        if (group := match.lastindex) and (width := len(match[group]))
        for power in range(width)
    ]
    return np.array(digits, np.int64).reshape(-1, 4).T.copy()


def varied(sample: bytes, value: re.Pattern[bytes]) -> Iterator[bytes]:
    """Yield copies without end. Each shifts the ids by one amount, and spells the texts in an alphabet of its own.

    So values that are equal or close within the sample are so within a copy, and every length stays.
    """
    original, source = np.frombuffer(sample, np.uint8), np.random.default_rng(1)
    values = _values(sample, value)
    letters, (places, powers, numbers, moduli) = _letters(sample, values), _numbers(sample, values)
    ranks, copy = original[letters] - ord("a"), original.copy()
    while True:
        copy[letters] = (source.permutation(26).astype(np.uint8) + ord("a"))[ranks]
        copy[places] = (numbers + source.integers(10**8)) % moduli // powers % 10 + ord("0")
        yield copy.tobytes()
