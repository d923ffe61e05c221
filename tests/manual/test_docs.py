"""The examples in the docs run, and print what the docs say."""

import importlib
import re
import shlex
import shutil

import pytest
from support import ROOT, in_process

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = ("bsp", "homs", "hillfold", "mapreduce_facade", "shipping", "benchmarks", "tests")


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


@pages_with("$ cat ")
def test_files_that_are_shown(page):
    shown = re.findall(r"(?m)^\$ cat (.*)\n((?:(?!\$ |`).*\n)*)", page.read_text())
    assert shown and shown == [(path, (ROOT / path).read_text()) for path, _ in shown]


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/algorithm.md"])
def test_the_code_that_is_named_exists(page):
    """A name may leave out its first folders."""
    files = [f"/{path.relative_to(ROOT)}" for top in CODE for path in (ROOT / top).rglob("*.py")]
    names = set(re.findall(r"(?<![\w./])(?:\w+/)*(?:\w+\.py|[a-z_]+/)(?![\w/])", (ROOT / page).read_text()))
    assert len(names) > 20
    assert {name for name in names if not any(f"/{name}" in file for file in files)} == set()


def test_contributing_lists_every_target_of_tests():
    targets = set(re.findall(r"(?m)^(test[\w-]*):", (ROOT / "Makefile").read_text()))
    assert set(re.findall(r"(?m)^\| `make (test[\w-]*)`", (ROOT / "CONTRIBUTING.md").read_text())) == targets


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
