"""Fills FOLDER/TARGET with seeds: the files in testdata/, and small ones that HFORMAT writes from them.

Usage: seed.py HFORMAT FOLDER
"""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

CASES = Path(__file__).parents[1] / "testdata/hive"
LARGEST = 24_000
SERDES = {
    "json": "org.apache.hive.hcatalog.data.JsonSerDe",
    "openx-json": "org.openx.data.jsonserde.JsonSerDe",
    "opencsv": "org.apache.hadoop.hive.serde2.OpenCSVSerde",
    "lazysimple": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    "lazybinary": "org.apache.hadoop.hive.serde2.lazybinary.LazyBinarySerDe",
    "columnar": "org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe",
    "lazybinarycolumnar": "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
}
CODECS = {
    "deflate": "deflate",
    "gz": "gzip",
    "bz2": "bzip2",
    "snappy": "snappy",
    "lz4": "lz4",
    "zst": "zstd",
    "lzo_deflate": "lzo",
    "lzo": "lzop",
    "xz": "xz",
}
TEXTS = {
    "predicate": [
        "NOT (i >= 10 AND l <> -3) OR f < 1.5e3 OR d <=> NULL OR b IS NOT TRUE",
        "s LIKE 'a%\\_b_' AND c IN ('x', \"y\", NULL) AND x = X'00ff' AND `r`.n IS NULL",
        "day NOT BETWEEN '2024-01-01' AND DATE '2024-01-31' OR at > TIMESTAMP '2024-01-01 01:02:03.456'",
        "m = 1.25 AND w > -0.000000000000000001 AND i < l AND t != 127 AND v <= 'z'",
    ],
    "ddl": ["map<string,array<struct<`a b`:decimal(9,2),u:uniontype<int,char(3)>>>>", "BUCKET 1 OUT OF 8 ON id"],
    "journal": ["hformat-journal 1\nswap 7 8 k=a%20b\nold 1 2 -3 x%0A\nlink 4 5 6 sub/y\nadd 3 \nnew 9 0 1 z\nend\n"],
}

Seeds = Iterator[tuple[str, bytes]]


def joined(ddl: str, name: str, content: bytes) -> bytes:
    return b"\0".join([ddl.encode(), name.encode(), content])


def from_hive() -> Seeds:
    for case in sorted(CASES.iterdir()):
        ddl = (case / "table.sql").read_text()
        yield "ddl", ddl.encode()
        for file in sorted(it for it in (case / "data").rglob("[0-9]*") if it.is_file())[:2]:
            content = file.read_bytes()
            if target := {b"ORC": "orc", b"PAR": "parquet", b"Obj": "avro"}.get(content[:3]):
                yield target, content
            elif content[:3] in (b"RCF", b"SEQ"):
                yield "rcfile" if "RCF" in ddl.upper() else "sequencefile", joined(ddl, file.name, content)
            else:
                yield "text", joined(ddl, file.name, content)
                if not file.suffix:
                    yield "text_serdes", joined(ddl, "", content[:2000])


def from_hformat(hformat: str, case: Path, scratch: Path) -> Seeds:
    reading = [f"--ddl={case / 'table.sql'}", str(case / "data/000000_0")]
    statement = subprocess.run([hformat, "schema", *reading], capture_output=True, text=True, check=True).stdout
    columns = (case / "table.sql").read_text().split("(", 1)[1].rsplit("\n)", 1)[0]
    yield "ddl", statement.encode()

    def written(name: str, *options: str, where: str = "id < 5") -> bytes:
        """Nothing, if the format cannot hold these columns or has no such codec."""
        command = [hformat, "convert", *reading, str(scratch / name), "--overwrite", "--allow-loss"]
        failed = subprocess.run([*command, "--where", where, *options], capture_output=True).returncode
        return b"" if failed else (scratch / name).read_bytes()

    def ddl(serde: str) -> str:
        return f"CREATE TABLE t ({columns}) ROW FORMAT SERDE '{SERDES[serde]}'"

    for codec in ("none", "snappy"):
        for target in ("orc", "parquet", "avro"):
            yield target, written(f"t.{target}", f"--compression={codec}")
            yield target, written(f"t.{target}", f"--compression={codec}", "--profile=hive2", where="id < 40")
        for target, serde in [
            ("sequencefile", "lazysimple"),
            ("sequencefile", "lazybinary"),
            ("rcfile", "columnar"),
            ("rcfile", "lazybinarycolumnar"),
        ]:
            content = written("t", f"--to={target}", f"--compression={codec}", f"--out-serde={serde}")
            yield target, joined(ddl(serde), "t", content)
    for target in ("orc", "parquet"):
        yield target, written(f"t.{target}", "--compression=none", "--bloom-filter=id", "--columns=id")
    for name in ("t.csv", "t.tsv", "t.jsonl", "t.arrow"):
        content = written(name, "--compression=none")
        yield from (("interchange", joined(it, name, content)) for it in ("", ddl("lazysimple")))
    yield "interchange", joined("", "t.arrow", written("t.arrow", "--compression=lz4"))
    for serde in ("lazysimple", "json", "openx-json", "opencsv"):
        yield "text_serdes", joined(ddl(serde), "", written("t", "--to=text", f"--out-serde={serde}"))
    for row in range(1, 5):
        options = ["--to=sequencefile", "--out-serde=lazybinary", "--compression=none"]
        header = len(written("t", *options, where="id = -12345"))
        # The record's length, the key's length, an empty key and the value's length take four bytes each.
        yield "lazy_binary", joined(ddl("lazybinary"), "", written("t", *options, where=f"id = {row}")[header + 16 :])
    for extension, codec in CODECS.items():
        content = written(f"t.{extension}", "--to=text", f"--compression={codec}")
        yield "text", joined(ddl("lazysimple"), f"t.{extension}", content)
        # Without Hadoop's two lengths, or zlib's header, it is the bare codec.
        yield from (("codecs", codec.encode() + b"\0" + content[skip:]) for skip in (0, 2, 8))


def main() -> None:
    hformat, folder = sys.argv[1], Path(sys.argv[2])
    seeds = [(target, text.encode()) for target, texts in TEXTS.items() for text in texts]
    seeds += from_hive()
    with tempfile.TemporaryDirectory() as scratch:
        for case in ("text-primitives", "text-nested", "text-union"):
            seeds += from_hformat(hformat, CASES / case, Path(scratch))
    for target, seed in seeds:
        if 0 < len(seed) <= LARGEST:
            (folder / target).mkdir(parents=True, exist_ok=True)
            (folder / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
