"""JSONTestSuite, and the compliance suite of RFC 9535."""

import json
from collections import Counter
from types import SimpleNamespace

import jsonpath_rfc9535
import pytest
from json_documents import in_document_order
from support import run_cut
from test_json import same, selected

import bsp
from bsp.queries.job import QueryJob

pytestmark = pytest.mark.more

#: The `n_` files that the default reads: numbers that are not finite, and values with no line break between them.
READ_BY_DEFAULT = {
    "n_number_NaN.json",
    "n_number_infinity.json",
    "n_number_minus_infinity.json",
    "n_structure_double_array.json",
    "n_structure_object_with_trailing_garbage.json",
}


def outcome(path, cuts):
    try:
        return selected("$", path, cuts)
    except bsp.InputError:
        return None


def passes_strictly(path, cuts):
    """The job reads no string, so only the mode can find a fault in one."""
    try:
        return run_cut(QueryJob("jsonpath", "$.none", aggregate="count"), path, cuts, mode="strict").answer == 0
    except bsp.InputError:
        return False


def test_jsontestsuite(corpus, write):
    cases = sorted((corpus / "jsontestsuite").glob("[yn]_*"))
    accepted = set()
    for case in cases:
        path, size = write("case.json", case.read_bytes()), case.stat().st_size
        whole, *others = [outcome(path, cuts) for cuts in [(), [size // 2], range(1, size, 1 + size // 8)]]
        assert others == [whole, whole], case.name
        assert {passes_strictly(path, cuts) for cuts in [(), [size // 2]]} == {case.name[0] == "y"}, case.name
        if case.name.startswith("y_"):
            assert whole == [json.loads(case.read_bytes())], case.name
        elif whole is not None:
            accepted.add(case.name)
    assert accepted == READ_BY_DEFAULT
    assert Counter(case.name[0] for case in cases) == {"y": 95, "n": 188}


@pytest.mark.filterwarnings("ignore:.*can never hold")
def test_the_jsonpath_compliance_suite(corpus, write):
    counts = Counter()
    for case in json.loads((corpus / "jsonpath-cts" / "cts.json").read_text())["tests"]:
        query, document = case["selector"], case.get("document")
        path, kind = write("case.json", json.dumps(document)), "invalid" if case.get("invalid_selector") else "answered"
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
    assert (counts["answered"], counts["invalid"], counts.total()) == (456, 247, 703)
