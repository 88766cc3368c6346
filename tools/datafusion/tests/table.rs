//! Queries through `HiveTable` give what DataFusion gives on the same rows in memory.

use std::{fs, path::Path, sync::Arc};

use datafusion::{
    arrow::util::pretty::pretty_format_batches,
    catalog::MemTable,
    execution::SessionStateBuilder,
    prelude::{SessionConfig, SessionContext},
};
use hformat::{Context, Reading};
use hformat_datafusion::{HiveTable, physical_rules};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

const COLUMNS: &str =
    "(id BIGINT, n INT, d DECIMAL(9,2), f DOUBLE, s STRING, day DATE, at TIMESTAMP, ok BOOLEAN, pair STRUCT<x:INT>)";
const ROWS: &str = "
    SELECT value, nullif(value % 7, 3), (value % 500) / 4.0, value % 11 - 5.5, nullif('k' || (value * 7919 % 100), 'k3'),
        CAST(CAST(value % 900 AS INT) AS DATE), to_timestamp_seconds(value * 977), nullif(value % 3, 2) = 0,
        named_struct('x', CAST(value % 5 AS INT)), nullif(value % 4, 0)";

fn session() -> SessionContext {
    let config = SessionConfig::new().with_target_partitions(3);
    let state = SessionStateBuilder::new_with_default_features().with_config(config);
    SessionContext::new_with_state(state.with_physical_optimizer_rules(physical_rules()).build())
}

fn register(session: &SessionContext, name: &str, path: &Path, ddl: Option<&str>) {
    let reading = Reading { table: ddl.map(|ddl| ddl.parse().unwrap()), ..Reading::default() };
    session.register_table(name, Arc::new(HiveTable::open(&Context::default(), path, &reading).unwrap())).unwrap();
}

async fn answer(session: &SessionContext, query: &str) -> String {
    let batches = session.sql(query).await.unwrap().collect().await.unwrap_or_else(|error| panic!("{query}: {error}"));
    pretty_format_batches(&batches).unwrap().to_string()
}

/// Makes a table in a new folder, and a copy of it in memory called `memory_NAME`.
async fn create(session: &SessionContext, top: &Path, name: &str, clauses: &str, rows: u32) {
    fs::create_dir(top.join(name)).unwrap();
    register(
        session,
        name,
        &top.join(name),
        Some(&format!("CREATE TABLE {name} {COLUMNS} PARTITIONED BY (p INT) {clauses}")),
    );
    let memory = MemTable::try_new(session.table_provider(name).await.unwrap().schema(), vec![vec![]]).unwrap();
    session.register_table(format!("memory_{name}"), Arc::new(memory)).unwrap();
    for table in [name.to_owned(), format!("memory_{name}")] {
        let inserted = answer(session, &format!("INSERT INTO {table} {ROWS} FROM range({rows})")).await;
        assert!(inserted.contains(&format!("| {rows} ")), "{inserted}");
    }
}

fn filter(random: &mut StdRng, depth: u32) -> String {
    if depth > 0 && random.random_bool(0.7) {
        let (left, right) = (filter(random, depth - 1), filter(random, depth - 1));
        return format!(
            "{}({left} {} {right})",
            ["", "NOT "].choose(random).unwrap(),
            ["AND", "OR"].choose(random).unwrap()
        );
    }
    let (sign, number) = (*["=", "<>", "<", "<=", ">", ">="].choose(random).unwrap(), random.random_range(0..7));
    let tests = [
        format!("id {sign} {}", number * 301),
        format!("{number} {sign} n"),
        format!("n {sign} CAST({number}.5 AS DECIMAL(3,1))"),
        format!("d {sign} CAST({number}.251 AS DECIMAL(9,3))"),
        format!("f {sign} -{number}.5"),
        format!("s {sign} 'k{number}'"),
        format!("day {sign} '197{number}-01-01'"),
        format!("at {sign} '1970-01-1{number} 10:00:00'"),
        format!("pair.x {sign} {number}"),
        format!("p {sign} {number}"),
        format!("p % 2 {sign} 1"),
        format!("n {sign} p"),
        format!("n NOT IN (0, 1, 2, {number}, NULL)"),
        format!("id IN (1, 20, 300, 400, {number})"),
        format!("s LIKE 'k{number}_'"),
        "s IS NULL".to_owned(),
        "p IS NULL".to_owned(),
        "ok".to_owned(),
    ];
    tests.choose(random).unwrap().clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn random_filters_match_the_same_rows_in_every_format() {
    let (session, folder, mut random) = (session(), tempfile::tempdir().unwrap(), StdRng::seed_from_u64(7));
    for format in ["textfile", "sequencefile", "rcfile", "orc", "avro", "parquet"] {
        let clauses = format!("CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS STORED AS {format}");
        create(&session, folder.path(), &format!("t_{format}"), &clauses, 2000).await;
        let mut queries = vec![format!("SELECT * FROM @t_{format} AS t ORDER BY id")];
        let counts = format!("SELECT count(*), sum(id) FROM @t_{format} AS t WHERE ");
        queries.extend((0..40).map(|_| counts.clone() + &filter(&mut random, 2)));
        for query in queries {
            let (found, wanted) = (
                answer(&session, &query.replace('@', "")).await,
                answer(&session, &query.replace('@', "memory_")).await,
            );
            assert_eq!(found, wanted, "{query}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_scan_is_shared_and_gives_each_row_once_however_often_it_runs() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    create(&session, folder.path(), "t", "", 30_000).await;
    let query = session.sql("SELECT count(*), sum(id), max(s) FROM t AS t").await.unwrap();
    let (wanted, plan) = (
        answer(&session, "SELECT count(*), sum(id), max(s) FROM memory_t AS t").await,
        query.create_physical_plan().await.unwrap(),
    );
    assert!(format!("{plan:?}").contains("HiveScanExec(t, Shares(3))"), "{plan:?}");
    for _ in 0..2 {
        let batches = datafusion::physical_plan::collect(plan.clone(), session.task_ctx()).await.unwrap();
        assert_eq!(pretty_format_batches(&batches).unwrap().to_string(), wanted);
    }
}

#[tokio::test]
async fn plans_show_pruning_limits_counts_from_footers_and_bucket_joins() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    create(&session, folder.path(), "a", "CLUSTERED BY (id) INTO 4 BUCKETS STORED AS ORC", 100).await;
    create(&session, folder.path(), "b", "CLUSTERED BY (id) INTO 2 BUCKETS", 50).await;
    let cases = [
        (
            "SELECT s FROM a WHERE p = 1 AND id = 5",
            "columns=[s], filters=[id = Int64(5)], partitions=1 of 4, buckets=1 of 4",
        ),
        ("SELECT s FROM a LIMIT 3", "limit=3"),
        ("SELECT count(*) FROM a", "expr=[100 as count(*)]"),
        ("SELECT a.s FROM a JOIN b USING (id)", "BucketJoinExec: buckets=2"),
        ("SELECT a.s FROM a JOIN b USING (n)", "HashJoinExec"),
    ];
    for (query, wanted) in cases {
        let plan = answer(&session, &format!("EXPLAIN {query}")).await;
        assert!(plan.contains(wanted), "{plan}");
    }
    for kind in ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"] {
        let query =
            format!("SELECT count(*), sum(a.id) FROM @a AS a {kind} JOIN @b AS b ON a.id = b.id AND a.n >= b.p");
        assert_eq!(
            answer(&session, &query.replace('@', "")).await,
            answer(&session, &query.replace('@', "memory_")).await,
            "{kind}"
        );
    }
}

#[tokio::test]
async fn a_table_with_no_ddl_is_overwritten_by_partition_and_a_failed_insert_changes_nothing() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    create(&session, folder.path(), "declared", "STORED AS PARQUET", 100).await;
    register(&session, "t", &folder.path().join("declared"), None);
    answer(&session, "INSERT OVERWRITE t SELECT * FROM t WHERE p = 1 AND id < 10").await;
    let failing = session.sql("INSERT INTO t SELECT * FROM t WHERE 1 / (id - 99) < 5").await.unwrap().collect().await;
    assert!(failing.unwrap_err().to_string().contains("Divide by zero"));
    assert!(answer(&session, "SELECT count(*) FROM t").await.contains("| 78 "));
}

#[tokio::test]
async fn files_that_hive_wrote_and_everyday_files_are_tables_and_damage_names_its_file() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let hive = Path::new("../../testdata/hive");
    for name in [
        "orc-snappy-stripes",
        "avro-snappy",
        "parquet-snappy-row-groups",
        "rcfile-binary-deflate",
        "sequencefile-block-gzip",
    ] {
        let ddl = fs::read_to_string(hive.join(name).join("table.sql")).unwrap();
        register(&session, "t", &hive.join(name).join("data"), Some(&ddl));
        let reading = Reading { table: Some(ddl.parse().unwrap()), ..Reading::default() };
        let rows = Context::default().scan(&[hive.join(name).join("data")], &reading).unwrap().verify().unwrap().rows;
        let batches = session.table("t").await.unwrap().collect().await.unwrap();
        assert_eq!(batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>(), rows, "{name}");
        session.deregister_table("t").unwrap();
    }
    for (name, text) in
        [("a.csv", "id,name\n1,x\n2,y\n"), ("b.jsonl", "{\"id\":1,\"name\":\"x\"}\n{\"name\":\"y\",\"id\":2}\n")]
    {
        fs::write(folder.path().join(name), text).unwrap();
        register(&session, &name[..1], &folder.path().join(name), None);
        assert!(answer(&session, &format!("SELECT name FROM {} WHERE id > 1", &name[..1])).await.contains("| y "));
    }
    fs::write(folder.path().join("a.csv"), "id,name\nnone,x\n").unwrap();
    let error = session.table("a").await.unwrap().collect().await.unwrap_err().to_string();
    assert!(error.contains("a.csv") && error.contains("column `id`"), "{error}");
}
