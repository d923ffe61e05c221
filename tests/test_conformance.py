"""JSONTestSuite, and the compliance suite of RFC 9535."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import jsonpath_rfc9535
import pytest
from json_documents import in_document_order
from test_json import same, selected

import bsp


def outcome(path, cuts):
    try:
        return selected("$", path, cuts)
    except bsp.InputError:
        return None


def test_jsontestsuite(corpus, write):
    cases = sorted((corpus / "jsontestsuite").glob("[yn]_*"))
    accepted = set()
    for case in cases:
        path, size = write("case.json", case.read_bytes()), case.stat().st_size
        whole, *others = [outcome(path, cuts) for cuts in [(), [size // 2], range(1, size, 1 + size // 8)]]
        assert others == [whole, whole], case.name
        if case.name.startswith("y_"):
            assert whole == [json.loads(case.read_bytes())], case.name
        elif whole is not None:
            accepted.add(case.name)
    assert not accepted
    assert Counter(case.name[0] for case in cases) == {"y": 95, "n": 188}


OUTSIDE = {
    "function": r"[a-z]\(",
    "root in a filter": r".\$",
    "negative": r"[\[,:]\s*-",
    "two paths": r"@[^&|?]*?[=<>]\s*@",
    "two literals": r"\?[^@]*[=<>][^@]*$",
}


def test_the_jsonpath_compliance_suite(corpus, write):
    counts = Counter()
    for case in json.loads((corpus / "jsonpath-cts" / "cts.json").read_text())["tests"]:
        query, document = case["selector"], case.get("document")
        path, bare = write("case.json", json.dumps(document)), re.sub(r"""'(\\.|[^'])*'|"(\\.|[^"])*\"""", "''", query)
        reasons = (reason for reason, pattern in OUTSIDE.items() if re.search(pattern, bare, re.DOTALL))
        kind = "invalid" if case.get("invalid_selector") else next(reasons, "answered")
        counts[kind] += 1
        if kind != "answered":
            with pytest.raises(bsp.UsageError):
                pytest.fail(f"{query!r} gave {selected(query, path)}")
            continue
        paths = case["result_paths"] if "result" in case else case["results_paths"][0]
        values = case["result"] if "result" in case else case["results"][0]
        places = [jsonpath_rfc9535.find(one, document)[0].location for one in paths]
        nodes = [SimpleNamespace(location=place, value=value) for place, value in zip(places, values, strict=True)]
        for cuts in [(), range(1, size := path.stat().st_size, 1 + size // 3)]:
            assert same(selected(query, path, cuts), in_document_order(nodes, document)), query
    assert (counts["answered"], counts["invalid"], counts.total()) == (290, 247, 703)
