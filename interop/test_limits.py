"""Input past a limit is refused, and input below it is read, under a cap of 1 GB on memory."""

import json
import resource
import struct
import subprocess
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools import HFORMAT

MIB = 1 << 20
FORMATS = ["text", "sequencefile", "rcfile", "orc", "avro", "parquet"]
SYNC = bytes(range(16))


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))

    command = [HFORMAT, "--threads", "2", *map(str, words)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", preexec_fn=cap, check=False)


def succeeds(*words):
    done = capped(*words)
    assert done.returncode == 0, done.stderr[:500]
    return done.stdout + done.stderr


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def sized(data):
    return varint(2 * len(data)) + data


def inflating_to_2_gib():
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(b"a" * MIB) + packer.flush(zlib.Z_FULL_FLUSH)) * 2048 + packer.flush()


def avro(schema, block, codec=b"null"):
    metadata = b"\4" + sized(b"avro.schema") + sized(schema.encode()) + sized(b"avro.codec") + sized(codec) + b"\0"
    return b"Obj\1" + metadata + SYNC + b"\2" + block + SYNC


def sequencefile(record):
    names = [b"org.apache.hadoop.io.BytesWritable", b"org.apache.hadoop.io.Text"]
    codec = b"org.apache.hadoop.io.compress.DefaultCodec"
    header = b"".join(bytes([len(name)]) + name for name in names) + b"\1\0" + bytes([len(codec)]) + codec
    return b"SEQ\6" + header + bytes(4) + SYNC + record


def orc(footer):
    postscript = b"\x08" + varint(len(footer)) + b"\x10\1\x18" + varint(4 * MIB) + b"\x82\xf4\x03\3ORC"
    return b"ORC" + footer + postscript + bytes([len(postscript)])


def orc_chunks(count):
    chunk = zlib.compress(bytes(4 * MIB), wbits=-15)
    return (struct.pack("<I", 2 * len(chunk))[:3] + chunk) * count


def rcfile(group):
    key = b"hive.io.rcfile.column.number"
    return b"RCF\1\0" + struct.pack(">I", 1) + bytes([len(key)]) + key + b"\0011" + SYNC + group


def seq_record(value):
    return struct.pack(">III", len(value) + 4, 4, 0) + value


PAST_A_LIMIT = {
    "line.gz": lambda: b"\x1f\x8b\x08" + bytes(7) + inflating_to_2_gib(),
    "inflated.avro": lambda: avro('"string"', sized(inflating_to_2_gib()), b"deflate"),
    "claimed.avro": lambda: avro('"string"', varint(1 << 40)),
    "nested.avro": lambda: avro('{"type":"array","items":' * 50_000 + '"int"' + "}" * 50_000, sized(b"\0")),
    "inflated.seq": lambda: sequencefile(seq_record(b"\x78\x9c" + inflating_to_2_gib())),
    "claimed.seq": lambda: sequencefile(struct.pack(">II", 2**31 - 1, 4)),
    "claimed.rc": lambda: rcfile(struct.pack(">III", 2**31 - 1, 4, 4)),
    "footer.orc": lambda: orc(orc_chunks(512)),
    "nested.jsonl": lambda: b'{"a":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}\n",
    "keys.jsonl": lambda: b"".join(b'{"k%d":1}\n' % key for key in range(100_000)),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(PAST_A_LIMIT[name]())
    done = capped("convert", tmp_path / name, tmp_path / "out.orc")
    assert (done.returncode, name in done.stderr, "limit" in done.stderr) == (1, True, True), done.stderr[:500]
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_a_parquet_page_that_claims_a_gigabyte_takes_no_memory(tmp_path, codec):
    path = tmp_path / "page.parquet"
    pq.write_table(pa.table({"s": ["a" * MIB * 150]}), path, compression=codec, use_dictionary=False)
    data = path.read_bytes()
    # The page's type, and then its size in five bytes.
    assert (data[4], data[6], data[11] < 128 <= data[10]) == (0x15, 0x15, True)
    path.write_bytes(data[:7] + varint(2 * (1024 * MIB - 1)) + data[12:])
    done = capped("verify", path)
    assert (done.returncode, "page.parquet" in done.stderr) == (1, True), done.stderr[:500]


def deep():
    value, column = 1, "int"
    for _ in range(50):
        value, column = [{"f": value}], f"array<struct<f:{column}>>"
    return f"a {column}", [{"a": value}]


def wide():
    names = [f"c{number}" for number in range(10_000)]
    return ",".join(f"{name} int" for name in names), [dict.fromkeys(names, row) for row in range(20)]


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("make", [deep, wide])
def test_100_levels_and_10000_columns_are_below_the_limits(tmp_path, make, format_name):
    (columns, rows), source, ddl = make(), tmp_path / "rows.jsonl", tmp_path / "table.sql"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    ddl.write_text(f"CREATE TABLE t ({columns})")
    # Delimited text needs this for deep types, as in Hive.
    levels = "hive.serialization.extend.additional.nesting.levels=true"
    succeeds("convert", source, tmp_path / "out", "--ddl", ddl, "--to", format_name, "--out-property", levels)
    printed = succeeds("cat", tmp_path / "out", "--ddl", ddl, "--property", levels, "--format", "jsonl")
    assert [json.loads(line) for line in printed.splitlines()] == rows


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_value_of_200_mb_is_below_the_limits(tmp_path, format_name):
    source, output = tmp_path / "value.txt", tmp_path / "out"
    source.write_bytes(b"before\n" + b"0123456789" * 20_000_000 + b"\nafter\n")
    # One such value may take more than the cap to write.
    subprocess.run([HFORMAT, "convert", source, output, "--schema", "s string", "--to", format_name], check=True)
    subprocess.run([HFORMAT, "diff", source, output, "--schema", "s string"], check=True)
