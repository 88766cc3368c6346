"""TPC-H's Q1 and Q6 give the published answers through DataFusion, in each of Hive's formats."""

import os
import subprocess
import sysconfig

from tools import HERE, hformat

EXAMPLE = os.environ.get("HFORMAT_TPCH", str(HERE.parent / "target/debug/examples/tpch"))
DDL = """CREATE TABLE lineitem (l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT,
    l_quantity DECIMAL(15,2), l_extendedprice DECIMAL(15,2), l_discount DECIMAL(15,2), l_tax DECIMAL(15,2),
    l_returnflag STRING, l_linestatus STRING, l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE,
    l_shipinstruct STRING, l_shipmode STRING, l_comment STRING)"""


def test_the_manuals_example_gives_the_published_answers(tmp_path):
    generator = f"{sysconfig.get_path('scripts')}/tpchgen-cli"
    subprocess.run([generator, "parquet", "-s", "1", "--tables=lineitem", f"--output-dir={tmp_path}"], check=True)
    (ddl := tmp_path / "lineitem.sql").write_text(DDL)
    for kind in ["text", "sequencefile", "rcfile", "orc", "avro", "parquet"]:
        hformat("convert", tmp_path / "lineitem.parquet", file := tmp_path / kind, "--ddl", ddl, "--to", kind)
        # It fails if an answer is wrong.
        assert subprocess.check_output([EXAMPLE, ddl, file], text=True).endswith(f"{file}\n")
        file.unlink()
