"""Every command on each kind of store. What is in one is always put and fetched by another client."""

import io
import json
import os
import random
import re
import subprocess

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

from servers import KEY, SECRET, local_files, proxy
from tools import HERE, HFORMAT, hformat, parse_rows

HIVE = HERE.parent / "testdata/hive"
everywhere = pytest.mark.parametrize("store", ["s3", "google", "azure", "hdfs"], indirect=True)


def rows(*words):
    return sorted(hformat("cat", *words, "--format=jsonl").splitlines())


def ids(*words):
    return sorted(row["id"] for row in parse_rows(hformat("cat", *words, "--columns=id", "--format=jsonl")))


def upload(store, folder, name):
    for path, data in local_files(folder).items():
        store.put(f"{name}/{path}", data)
    return f"{store.root}/{name}"


def numbers(folder, span, keys=3):
    path = folder / f"{span.start}.csv"
    path.write_text("id,k\n" + "".join(f"{id},{id % keys}\n" for id in span))
    return path


def stored_ids(store, table):
    """As an engine that knows nothing of the ledger reads them."""
    files = [data for path, data in store.files(table).items() if not path.startswith(".")]
    return sorted(id for data in files for id in pyarrow.orc.read_table(io.BytesIO(data))["id"].to_pylist())


@pytest.fixture
def between(store, monkeypatch):
    with proxy(store) as state:
        monkeypatch.setenv("AWS_ENDPOINT_URL", state.endpoint)
        yield state


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """About 45 MB in any format, in order of `id`."""
    generator, count = random.Random(1), 2_000_000
    noise = {
        name: pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(generator.randbytes(8 * count))])
        for name in "abc"
    }
    path = tmp_path_factory.mktemp("large") / "large.parquet"
    pyarrow.parquet.write_table(pa.table({"id": pa.array(range(count)), **noise}), path)
    return path


@everywhere
@pytest.mark.parametrize(
    "case", ["table-escaped-partitions", "table-mixed-formats", "table-partitioned-bucketed-rcfile"]
)
def test_hives_tables_read_and_convert_as_they_do_on_disk(store, case, tmp_path):
    local, url = HIVE / case / "data", upload(store, HIVE / case, "in")
    ddl, table = ["--ddl", f"{url}/table.sql", "--timezone=UTC"], f"{url}/data"
    assert rows(table, *ddl) == rows(local, *ddl) != []
    for command in [["verify"], ["schema"], ["inspect"], ["inspect", "--json"]]:
        assert hformat(*command, table, *ddl) == hformat(*command, local, *ddl).replace("file:", "").replace(
            str(local), table
        )
    assert hformat("diff", f"{table}/", local, *ddl).startswith("equal")
    assert f"would create {store.root}/out/" in hformat(
        "convert", table, f"{store.root}/out", *ddl, "--to=orc", "--dry-run"
    )
    hformat("convert", table, f"{store.root}/out", *ddl, "--to=orc")
    hformat("convert", local, tmp_path / "out", *ddl, "--to=orc")
    assert store.files("out") == local_files(tmp_path / "out")


@everywhere
@pytest.mark.parametrize("extension", ["orc", "parquet", "avro", "txt"])
def test_a_large_file_goes_up_in_parts_and_comes_back(store, large, extension):
    url = f"{store.root}/large.{extension}"
    hformat("convert", large, url)
    assert hformat("diff", url, large, "--schema=id bigint, a bigint, b bigint, c bigint").startswith("equal")
    ((name, data),) = store.files("").items()
    assert name == f"large.{extension}"
    if extension == "orc":
        assert pyarrow.orc.read_table(io.BytesIO(data)) == pyarrow.parquet.read_table(large)


@everywhere
def test_a_table_is_created_appended_to_overwritten_and_merged(store, tmp_path):
    table, layout = f"{store.root}/t", ["--to=orc", "--partition-by=k"]
    hformat("convert", numbers(tmp_path, range(9)), table, *layout)
    with pytest.raises(RuntimeError, match="already exists"):
        hformat("convert", numbers(tmp_path, range(9)), table, *layout)
    hformat("convert", numbers(tmp_path, range(9, 18)), table, *layout, "--append")
    assert stored_ids(store, "t") == list(range(18))
    hformat("convert", numbers(tmp_path, range(100, 102), keys=1), table, *layout, "--overwrite")
    expected = [id for id in range(18) if id % 3] + [100, 101]
    assert stored_ids(store, "t") == ids(table) == expected
    with pytest.raises(RuntimeError, match="cannot swap a folder in one step; pass --output"):
        hformat("concatenate", table)
    hformat("concatenate", table, "--output", f"{store.root}/merged")
    hformat("concatenate", table, "--output", tmp_path / "merged")
    hformat("concatenate", tmp_path / "merged", "--output", f"{store.root}/again")
    assert store.files("merged") == local_files(tmp_path / "merged") == store.files("again")
    assert (len(store.files("merged")), stored_ids(store, "merged")) == (3, expected)


@pytest.mark.parametrize(("store", "count"), [("s3", 1100), ("google", 1100), ("hdfs", 150)], indirect=["store"])
def test_a_listing_of_several_pages_misses_nothing(store, count, tmp_path):
    hformat("convert", numbers(tmp_path, range(count)), f"{store.root}/t", "--to=avro", "--partition-by=id")
    assert ids(f"{store.root}/t") == list(range(count))


@everywhere
def test_a_job_that_fails_leaves_nothing_and_can_be_run_again(store, tmp_path):
    (tmp_path / "in").write_text("".join(f"{id}\x01{id % 3}\n" for id in range(1_000_000)) + "x\x010\n")
    for output in [["t.orc"], ["t", "--to=orc", "--partition-by=k"]]:
        command = ["convert", tmp_path / "in", f"{store.root}/{output[0]}", *output[1:], "--schema=id int, k int"]
        before = store.files("")
        with pytest.raises(RuntimeError, match="row 1000001"):
            hformat(*command)
        assert store.files("") == before
        hformat(*command, "--bad-values=hive")


@everywhere
@pytest.mark.parametrize("marker", ["t/_delta_log/0.json", "t/k=1/delta_1_1/bucket_00000", "metadata/v1.metadata.json"])
def test_managed_tables_are_refused(store, marker):
    for path in [marker, "t/k=1/000000_0"]:
        store.put(path, b"1\n")
    with pytest.raises(RuntimeError, match="this belongs to"):
        hformat("cat", f"{store.root}/t/k=1", "--schema=id int")


@everywhere
def test_what_is_missing_or_overlaps_is_named(store):
    with pytest.raises(RuntimeError, match=f"{store.root}/none: there is no such file"):
        hformat("cat", f"{store.root}/none")
    store.put("t/a.csv", b"id\n1\n")
    with pytest.raises(RuntimeError, match="overlaps the input"):
        hformat("convert", f"{store.root}/t", f"{store.root.replace('s3:', 's3a:')}/t/out.orc")


@pytest.mark.parametrize("extension", ["orc", "parquet"])
def test_a_filter_of_a_thousandth_fetches_at_most_a_twentieth(store, between, large, extension):
    hformat("convert", large, url := f"{store.root}/large.{extension}")
    between.bytes_fetched = 0
    assert len(rows(url, "--where=id >= 1000000 AND id < 1002000")) == 2000
    assert 0 < between.bytes_fetched <= 0.05 * len(store.files("")[f"large.{extension}"])


def test_a_partition_that_a_filter_rules_out_is_not_listed(store, between, tmp_path):
    hformat("convert", numbers(tmp_path, range(50), keys=50), f"{store.root}/t", "--to=orc", "--partition-by=k")
    between.requests.clear()
    assert ids(f"{store.root}/t", "--where=k = 7") == [7]
    # The first and the last show the layout and the columns.
    assert {key for _, path in between.requests for key in re.findall(r"k(?:%3D|=)(\d+)", path)} == {"0", "7", "9"}


def test_passing_failures_are_retried(store, between, large):
    generator = random.Random(1)
    between.spoil = lambda method, path: generator.choice(
        [503, 0 if method == "GET" and "?" not in path else 500, None, None, None]
    )
    hformat("convert", large, f"{store.root}/t.orc")
    assert hformat("diff", f"{store.root}/t.orc", large).startswith("equal")


def test_a_store_that_does_not_answer_is_named(store, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", store.environment["AWS_ENDPOINT_URL"].replace("http:", "https:"))
    with pytest.raises(RuntimeError, match=f"{store.root}/t: .* HEAD https://127.0.0.1.*AWS_"):
        hformat("cat", f"{store.root}/t")


def test_an_upload_that_fails_is_aborted(store, between, large):
    between.spoil = lambda _method, path: 403 if "partNumber=3" in path else None
    with pytest.raises(RuntimeError, match="t.orc: .*403"):
        hformat("convert", large, f"{store.root}/t.orc")
    assert [method for method, path in between.requests if "uploadId" in path and "partNumber" not in path] == [
        "DELETE"
    ]
    assert store.files("") == {}


@pytest.mark.parametrize("fate", ["refused", "killed"])
def test_a_commit_cut_short_at_any_step_reads_as_old_or_new_and_is_cleared_up(store, between, tmp_path, fate):
    old, new, outcomes = list(range(4)), list(range(10, 14)), []
    for step in range(100):
        table, layout = f"{store.root}/{step}", ["--to=orc", "--partition-by=k"]
        hformat("convert", numbers(tmp_path, range(4), keys=2), table, *layout)
        changes = []

        def spoil(method, _path, changes=changes, step=step):
            changes.extend([method] * (method not in ("GET", "HEAD")))
            if len(changes) > step and fate == "killed":
                job.kill()  # noqa: B023
            return 403 if len(changes) > step and (fate == "killed" or method != "GET") else None

        between.spoil = spoil
        job = subprocess.Popen(
            [HFORMAT, "convert", numbers(tmp_path, range(10, 14), keys=2), table, *layout, "--overwrite"]
        )
        done = job.wait() == 0
        between.spoil = lambda _method, _path: None
        outcomes.append(ids(table))
        assert outcomes[-1] == new if done else outcomes[-1] in (old, new)
        if ledger := store.files(str(step)).get(".hformat-ledger"):
            store.put(f"{step}/.hformat-ledger", re.sub(rb"^(\S+ 1) \d+", rb"\1 1", ledger))
        hformat("convert", numbers(tmp_path, range(20, 21)), table, *layout, "--append")
        assert stored_ids(store, str(step)) == [*outcomes[-1], 20]
        assert ".hformat-ledger" not in store.files(str(step))
        if done:
            break
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(old), outcomes.count(new)) > 2


@everywhere
def test_jobs_that_append_together_lose_nothing(store, tmp_path):
    command = [HFORMAT, "convert", "--quiet", "--to=orc", "--partition-by=k", "--append"]
    spans = [range(start, start + 6) for start in range(0, 36, 6)]
    jobs = [subprocess.Popen([*command, numbers(tmp_path, span), f"{store.root}/t"]) for span in spans]
    appended = [id for job, span in zip(jobs, spans, strict=True) if job.wait() == 0 for id in span]
    assert stored_ids(store, "t") == appended != []


def test_an_aws_profile_serves_when_there_are_no_variables(store, monkeypatch, tmp_path):
    store.put("t.csv", b"id\n1\n")
    (tmp_path / "config").write_text(
        f"[profile p]\nregion = us-east-1\nendpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
    )
    (tmp_path / "credentials").write_text(f"[p]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
    for variable in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]:
        monkeypatch.delenv(variable)
    with pytest.raises(RuntimeError, match="there are no AWS credentials"):
        ids(f"{store.root}/t.csv")
    monkeypatch.setenv("AWS_PROFILE", "p")
    with pytest.raises(RuntimeError, match="there is no AWS profile `p`"):
        ids(f"{store.root}/t.csv")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    assert ids(f"{store.root}/t.csv") == [1]


@pytest.mark.parametrize(
    ("store", "variable", "value"),
    [
        ("s3", "AWS_SECRET_ACCESS_KEY", "hunter22"),
        ("s3", "AWS_SESSION_TOKEN", "hunter22"),
        ("azure", "AZURE_STORAGE_KEY", "hunter22"),
        ("azure", "AZURE_STORAGE_SAS_TOKEN", "sv=2022-11-02&sp=r&sig=hunter22"),
    ],
    indirect=["store"],
)
def test_wrong_credentials_are_refused_and_never_shown(store, monkeypatch, variable, value):
    monkeypatch.delenv("AZURE_STORAGE_KEY", raising=False)
    monkeypatch.setenv(variable, value)
    with pytest.raises(RuntimeError, match=r"40[03].*check the URL and the \w+_\* variables") as failure:
        hformat("cat", f"{store.root}/t.csv")
    assert "hunter22" not in str(failure.value)


@pytest.mark.parametrize("url", ["s3a://key:hun/ter22@warehouse/t", "s3://warehouse/t?X-Amz-Signature=hunter22"])
def test_a_secret_in_a_url_is_refused_and_never_shown(store, url):
    local = HIVE / "table-two-level/data"
    for words in [
        ["cat", url],
        ["inspect", url],
        ["convert", local, url],
        ["cat", local, "--ddl", url],
        ["concatenate", url],
        ["concatenate", local, "--output", url],
    ]:
        with pytest.raises(RuntimeError, match="the URL holds a password or a signature") as failure:
            hformat(*words, *(["--schema=a int"] if words[0] == "convert" else []))
        assert "ter22" not in str(failure.value)


def test_the_manuals_examples_run(store, tmp_path):
    (tmp_path / "testdata").symlink_to(HIVE.parent)
    script = "".join(re.findall(r"```sh\n(.*?)```", (HERE.parent / "docs/stores.md").read_text(), re.DOTALL))
    path = f"{os.path.dirname(os.path.abspath(HFORMAT))}:{os.environ['PATH']}"
    script = script.replace("s3://warehouse", store.root)
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env={**os.environ, "PATH": path}, check=True)
    assert json.loads(hformat("inspect", f"{store.root}/events", "--json"))["rows"] == 14000
