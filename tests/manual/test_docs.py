"""The examples in the docs run, and print what the docs say."""

import importlib
import re
import shlex
import shutil

import pytest
from support import ROOT, in_process

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with(text):
    return pytest.mark.parametrize("page", [page for page in PAGES if text in page.read_text()], ids=lambda p: p.name)


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)


@pages_with("```python")
def test_python_examples(page, beside_examples, capsys):
    scope = {"__name__": "example"}
    examples = re.findall(r"(?s)```python\n(.*?)```(?:\s*```text\n(.*?)```)?", page.read_text())
    assert examples
    for code, expected in examples:
        exec(code, scope)
        assert capsys.readouterr().out == expected, code
        assert expected or "print(" not in code, code


@pages_with("```console")
def test_commands(page, beside_examples, capfd):
    examples = re.findall(
        r"(?m)^\$ .*?(?:python -m (\S+)|hillfold) (.*)\n((?:(?!\$ |`).*\n)*)", page.read_text().replace("\\\n", "")
    )
    assert examples
    for module, words, expected in examples:
        done = in_process(capfd, *shlex.split(words), module=importlib.import_module(module or "bsp.cli.launch"))
        assert done.stderr + done.stdout == expected


@pages_with("](")
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in [
                re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))
                for title in re.findall("#+ (.*)", target.read_text())
            ]
