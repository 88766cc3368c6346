//! An engine that schedules a file's splits on its own threads, with one format's crate and nothing else.

use std::sync::{Arc, Mutex};

use hformat_core::{FileSource, InputFormat, ReadOptions, ReadRequest, Result, predicate::Predicate};
use hformat_orc::OrcFormat;

fn main() -> Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/hive/orc-snappy-stripes/data/000000_0");
    let reader = OrcFormat.open(Arc::new(FileSource::open(path.as_ref())?), &ReadOptions::default())?;
    let filter = Arc::new(Predicate::parse("id BETWEEN 2500 AND 4499", reader.schema())?);
    let mut request = ReadRequest::new(filter.top_columns());
    request.predicate = Some(filter.clone());

    // Finding a split is cheap. Its rows are decoded by whichever thread iterates it.
    let splits = Mutex::new(reader.splits(&request)?);
    let next_split = || splits.lock().expect("no thread panics").next();
    let work = || -> Result<usize> {
        let mut matches = 0;
        while let Some(split) = next_split() {
            for batch in split?.batches {
                // A reader may leave out rows that cannot match, but need not leave out all of them.
                let batch = batch?;
                matches += filter.matching_rows(batch.num_rows(), &|_| batch.column(0)).count_set_bits();
            }
        }
        Ok(matches)
    };
    let counts =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|it| it.join().expect("no thread panics")));
    let matches: usize = counts.into_iter().sum::<Result<_>>()?;
    assert_eq!(matches, 2000);
    println!("{matches} rows match");
    Ok(())
}
