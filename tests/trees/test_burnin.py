import gzip
import io

import pytest

import bsp


@pytest.mark.parametrize(("fraction", "kept"), [(0.29, 71 + 5), (0.1, 90 + 7), (0.001, 107), (3.0, 97 + 4)])
def test_a_fraction_is_of_each_files_trees(tmp_path, fraction, kept):
    (long := tmp_path / "long.nwk").write_text("(a,'b;')[;];\n" * 100)
    (short := tmp_path / "short.nex.gz").write_bytes(
        gzip.compress(b"#NEXUS begin trees;%send;" % (b"tree t=(a,b);" * 7))
    )
    assert bsp.reduce("leaves", [long, short], burnin=fraction, chunks=5) == 2 * kept


@pytest.mark.parametrize("burnin", [1.5, -0.1, float("nan"), float("inf"), "0.1"])
def test_other_numbers_are_refused(burnin):
    with pytest.raises(bsp.UsageError, match="fraction below 1"):
        bsp.reduce("size", "a.nwk", burnin=burnin)


def test_a_pipe_cannot_be_counted():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    with pytest.raises(bsp.Error, match="give a number"):
        bsp.reduce("size", Pipe(b"(a,b);(a,b);"), burnin=0.5)
