import pyarrow as pa
import pytest

from bsp.outputs.arrays import if_else, scalar


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: pa.chunked_array([array])])
def test_a_slice_of_text_against_a_scalar(wrap):
    texts, flags = wrap(pa.array(["x", "yy", "", "zzz"], pa.large_string())[1:]), pa.array([False, True, False])
    assert if_else(flags, scalar("-"), texts).to_pylist() == ["yy", "-", "zzz"]
    assert if_else(flags, texts, pa.nulls(1, texts.type)[0]).to_pylist() == [None, "", None]
