"""The tables of the race: their Hive columns, and the DuckDB queries that make their rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    columns: str
    query: str = ""
    scale: int = 0
    """TPC-H's scale factor, for a table that tpchgen-cli makes."""


LINEITEM = (
    "l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT, l_quantity DECIMAL(15,2), "
    "l_extendedprice DECIMAL(15,2), l_discount DECIMAL(15,2), l_tax DECIMAL(15,2), l_returnflag STRING, "
    "l_linestatus STRING, l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct STRING, "
    "l_shipmode STRING, l_comment STRING"
)

MACROS = """
CREATE MACRO pick(i, salt, n) AS (hash(hash(i) // 7 + hash(salt) // 7) % n::UBIGINT)::BIGINT;
CREATE MACRO sometimes(i, salt, percent, value) AS CASE WHEN pick(i, salt, 100) < percent THEN value END;
"""

# Arrays, maps and structs are never NULL themselves, because ClickHouse could not keep that.
EVENTS = Shape(
    "id BIGINT, seen TIMESTAMP, user_id BIGINT, kind STRING, url STRING, referrer STRING, amount DOUBLE, "
    "ok BOOLEAN, tags ARRAY<STRING>, scores ARRAY<INT>, attributes MAP<STRING,STRING>, "
    "device STRUCT<os:STRING,version:INT,latitude:DOUBLE>",
    """SELECT i AS id, make_timestamp(1700000000000000 + i * 250000 + pick(i, 1, 250000)) AS seen,
        sometimes(i, 2, 70, pick(i, 3, 5000000)) AS user_id,
        ['view', 'click', 'scroll', 'search', 'purchase'][1 + pick(i, 4, 5)] AS kind,
        'https://shop.example/item/' || pick(i, 5, 400000) AS url,
        sometimes(i, 6, 20, 'https://site' || pick(i, 7, 900) || '.example/') AS referrer,
        sometimes(i, 8, 10, pick(i, 9, 100000) / 100) AS amount,
        sometimes(i, 10, 50, pick(i, 11, 9) > 0) AS ok,
        ['tag' || pick(i, 20 + n, 300) FOR n IN range(pick(i, 12, 5))] AS tags,
        [sometimes(i, 30 + n, 80, pick(i, 40 + n, 1000)::INT) FOR n IN range(pick(i, 13, 7))] AS scores,
        map_from_entries([('key' || n, sometimes(i, 50 + n, 70, 'v' || pick(i, 60 + n, 20000)))
            FOR n IN range(pick(i, 14, 4))]) AS attributes,
        {os: sometimes(i, 15, 60, ['android', 'ios', 'linux'][1 + pick(i, 16, 3)]),
            version: sometimes(i, 17, 60, pick(i, 18, 30)::INT),
            latitude: sometimes(i, 19, 30, pick(i, 70, 18000000) / 100000 - 90)} AS device
    FROM range(2500000) t(i)""",
)

WIDE_KINDS = [
    ("INT", "pick(i, {n}, 100)::INT"),
    ("BIGINT", "pick(i, {n}, 1000000000)"),
    ("DOUBLE", "pick(i, {n}, 1000000) / 100"),
    ("STRING", "'code' || pick(i, {n}, 50)"),
    ("INT", "sometimes(i, -{n}, 10, pick(i, {n}, 100000)::INT)"),
]
WIDE = Shape(
    ", ".join(f"c{n} {WIDE_KINDS[n % 5][0]}" for n in range(1000)),
    f"SELECT {', '.join(f'{WIDE_KINDS[n % 5][1].format(n=n)} AS c{n}' for n in range(1000))} FROM range(60000) t(i)",
)

# About 2 KB a row: a unique key, then words of which a few are common and most are rare.
STRINGS = Shape(
    "id BIGINT, digest STRING, body STRING",
    """SELECT i AS id, sha256(i::TEXT) AS digest, array_to_string([
        md5(pick(i, n, 2 + pick(i, -n, 70) ** 2)::TEXT)[:7] FOR n IN range(50 + pick(i, 1, 400))], ' ') AS body
    FROM range(120000) t(i)""",
)

SHAPES = {
    "lineitem": Shape(LINEITEM, scale=1),
    "lineitem10": Shape(LINEITEM, scale=10),
    "events": EVENTS,
    "wide": WIDE,
    "strings": STRINGS,
    "tiny": Shape(EVENTS.columns, EVENTS.query + " WHERE i < 100"),
}
