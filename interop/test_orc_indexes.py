"""The Java reader seeks and skips with the indexes and bloom filters that hformat writes."""

from datetime import date, timedelta

import pytest

from tools import hformat, parse_rows

COUNT = 95_000
STRIDE = 10_000
SCHEMA = "id bigint, name string, scattered int, day date, price decimal(9,2), sparse int, tags array<int>"


def row(index):
    return {
        "id": index,
        "name": f"n{index * 7919 % 100_003}",
        "scattered": index * 7919 % 100_003 * 2,
        "day": (date(2000, 1, 1) + timedelta(index // 100)).isoformat(),
        "price": f"{index // 100}.{index % 100:02}",
        "sparse": None if index == 54_321 else index % 7,
        "tags": list(range(index % 3)),
    }


def field(value):
    if isinstance(value, list):
        return "\x02".join(map(str, value))
    return "\\N" if value is None else str(value)


@pytest.fixture(scope="module", params=[("none", "64MiB"), ("zstd", "64MiB"), ("deflate", "100KiB")], ids="-".join)
def orc(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    lines = ("\x01".join(map(field, row(index).values())) + "\n" for index in range(COUNT))
    (folder / "rows.txt").write_text("".join(lines))
    options = ["--compression", request.param[0], "--stripe-size", request.param[1], "--bloom-filter", "name,scattered"]
    hformat("convert", folder / "rows.txt", folder / "rows.orc", "--schema", SCHEMA, "--profile", "hive2", *options)
    return folder / "rows.orc"


@pytest.mark.parametrize("first", [0, 9_999, 10_000, 54_320, 90_001, COUNT - 3])
def test_a_seek_lands_on_its_row(hive, orc, first):
    found = parse_rows(hive.output("orc-search", orc, "--seek", first, "--limit", 3))
    assert found == [row(index) for index in range(first, first + 3)]


@pytest.mark.parametrize("column", ["id", "name", "scattered", "day", "price", "sparse"])
def test_a_search_finds_its_row_and_skips_most_others(hive, orc, column):
    wanted = row(54_321)
    test = ["isnull"] if wanted[column] is None else ["eq", wanted[column]]
    found = parse_rows(hive.output("orc-search", orc, column, *test, "--rows"))
    assert wanted in found
    # A bloom filter may let a row group through in error.
    assert len(found) <= (3 if column in ("name", "scattered") else 1) * STRIDE


def test_a_value_out_of_range_leaves_no_rows(hive, orc):
    assert int(hive.output("orc-search", orc, "id", "gt", COUNT)) == 0
