import bsp
from bsp.native import cache


def test_a_tree_job_compiles_nothing_the_second_time(write, monkeypatch):
    path = write("a.nwk", "(a:1,b:2)c:0;")

    def run():
        return bsp.reduce("sum", path), bsp.per_node("size", path, let={"x": "down_sum(up_sum(value))"})[
            "x"
        ].to_pylist()

    run()
    monkeypatch.setattr(cache, "compile_now", None)
    assert run() == (3, [3, 4, 5])
