//! Runs TPC-H's Q1 and Q6 on lineitem at scale 1, checks the published answers, and prints the median times.
//!
//! ```sh
//! cargo run --release -p hformat-datafusion --example tpch -- lineitem.sql lineitem.orc lineitem.parquet ...
//! ```
//!
//! A Parquet file is read twice: by hformat, and by DataFusion's own reader.

use std::{error::Error, sync::Arc, time::Instant};

use datafusion::{arrow::util::display::array_value_to_string, prelude::SessionContext};
use hformat::{Context, Reading, TableDef};
use hformat_datafusion::HiveTable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 9;

const Q1: &str = "
    SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount),
        count(*)
    FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
    GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus";
const Q1_ANSWER: &str = "
    A F 37734107.00 56586554400.73 53758257134.87 55909065222.83 25.52 38273.13 0.05 1478493
    N F 991417.00 1487504710.38 1413082168.05 1469649223.19 25.52 38284.47 0.05 38854
    N O 74476040.00 111701729697.74 106118230307.61 110367043872.50 25.50 38249.12 0.05 2920374
    R F 37719753.00 56568041380.90 53741292684.60 55889619119.83 25.51 38250.85 0.05 1478870";
const Q6: &str = "
    SELECT sum(l_extendedprice * l_discount) FROM lineitem
    WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
        AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24";
const Q6_ANSWER: &str = "123141078.23";

async fn median_seconds(session: &SessionContext, query: &str, answer: &str) -> Result<f64, Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let (started, mut cells) = (Instant::now(), Vec::new());
        let batches = session.sql(query).await?.collect().await?;
        times.push(started.elapsed().as_secs_f64());
        for (batch, row) in batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row))) {
            for column in batch.columns() {
                let text = array_value_to_string(column, row)?;
                cells.push(if text.contains('.') { format!("{:.2}", text.parse::<f64>()?) } else { text });
            }
        }
        if !cells.iter().eq(answer.split_whitespace()) {
            return Err(format!("the answer is wrong: {cells:?}").into());
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times[RUNS / 2])
}

async fn report(session: &SessionContext, label: &str) -> Result<(), Box<dyn Error>> {
    // Otherwise 0.05 is a float, and each row's decimal is cast to compare with it.
    session.sql("SET datafusion.sql_parser.parse_float_as_decimal = true").await?;
    let (q1, q6) = (median_seconds(session, Q1, Q1_ANSWER).await?, median_seconds(session, Q6, Q6_ANSWER).await?);
    println!("Q1 {q1:.3} s  Q6 {q6:.3} s  {label}");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let table: TableDef = std::fs::read_to_string(paths.next().ok_or("name the DDL, then the files")?)?.parse()?;
    let reading = Reading { table: Some(table), ..Reading::default() };
    for path in paths {
        let session = SessionContext::new();
        session.register_table("lineitem", Arc::new(HiveTable::open(&Context::default(), &path, &reading)?))?;
        report(&session, &path).await?;
        if path.ends_with(".parquet") {
            let session = SessionContext::new();
            session.register_parquet("lineitem", &path, Default::default()).await?;
            report(&session, &format!("{path}, by DataFusion's reader")).await?;
        }
    }
    Ok(())
}
