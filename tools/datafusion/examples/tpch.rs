//! Runs TPC-H's Q1 and Q6 on lineitem at scale 1, checks the published answers, and prints the median times.
//!
//! ```sh
//! cargo run --release -p hformat-datafusion --example tpch -- lineitem.sql lineitem.orc lineitem.parquet ...
//! ```
//!
//! A Parquet file is read twice: by hformat, and by DataFusion's own reader.

use std::{error::Error, sync::Arc, time::Instant};

use datafusion::{
    arrow::util::display::array_value_to_string,
    prelude::{SessionConfig, SessionContext},
};
use hformat::{Context, Reading, TableDef};
use hformat_datafusion::HiveTable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An unoptimised build is good only for checking the answers.
const RUNS: usize = if cfg!(debug_assertions) { 1 } else { 15 };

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

async fn seconds(session: &SessionContext, query: &str, answer: &str) -> Result<f64, Box<dyn Error>> {
    let (started, mut cells) = (Instant::now(), Vec::new());
    let batches = session.sql(query).await?.collect().await?;
    let seconds = started.elapsed().as_secs_f64();
    for (batch, row) in batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row))) {
        for column in batch.columns() {
            let text = array_value_to_string(column, row)?;
            cells.push(if text.contains('.') { format!("{:.2}", text.parse::<f64>()?) } else { text });
        }
    }
    if !cells.iter().eq(answer.split_whitespace()) {
        return Err(format!("the answer is wrong: {cells:?}").into());
    }
    Ok(seconds)
}

fn new_session() -> SessionContext {
    // Otherwise 0.05 is a float, and each row's decimal is cast to compare with it.
    SessionContext::new_with_config(SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let table: TableDef = std::fs::read_to_string(paths.next().ok_or("name the DDL, then the files")?)?.parse()?;
    let (reading, mut readers) = (Reading { table: Some(table), ..Reading::default() }, Vec::new());
    for path in paths {
        let session = new_session();
        session.register_table("lineitem", Arc::new(HiveTable::open(&Context::default(), &path, &reading)?))?;
        readers.push((path.clone(), session, Vec::new(), Vec::new()));
        if path.ends_with(".parquet") {
            let session = new_session();
            session.register_parquet("lineitem", &path, Default::default()).await?;
            readers.push((format!("{path}, by DataFusion's reader"), session, Vec::new(), Vec::new()));
        }
    }
    // The readers take turns, so that a machine whose speed drifts favours none.
    for _ in 0..RUNS {
        for (_, session, q1, q6) in &mut readers {
            q1.push(seconds(session, Q1, Q1_ANSWER).await?);
            q6.push(seconds(session, Q6, Q6_ANSWER).await?);
        }
    }
    for (label, _, q1, q6) in readers {
        println!("Q1 {:.3} s  Q6 {:.3} s  {label}", median(q1), median(q6));
    }
    Ok(())
}
