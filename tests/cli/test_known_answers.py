"""Small files that each stand for a kind of wrong answer give the right one, at any cuts."""

import json

import pytest
from support import CASES, assert_answer, in_process

FOLDER = CASES / "faults"
LINES = list(map(json.loads, (FOLDER / "answers.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("line", LINES, ids=lambda line: line["file"])
def test_at_any_cuts(capfd, monkeypatch, line):
    monkeypatch.chdir(FOLDER)
    for chunks in (1, 2, 3, 7, min((FOLDER / line["file"]).stat().st_size, 200)):
        assert_answer(in_process(capfd, line["file"], *line["arguments"], "--chunks", chunks), line)
