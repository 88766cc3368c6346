//! Writes many files from one stream. All their chunks are encoded in parallel, and a small file wholly so.

use std::{
    collections::{BTreeMap, HashMap},
    iter,
    sync::Arc,
};

use hformat_core::{Chunk, ChunkEncoder, FileWriter, Output, Result};

use super::spread::Event;
use crate::pipeline::{Gathered, Gatherer, Job, Stream, Workers};

/// A file whose rows are being gathered.
struct Lane {
    gatherer: Gatherer,
    encoder: Arc<dyn ChunkEncoder>,
    /// It travels with the first chunk.
    writer: Option<Box<dyn FileWriter>>,
}

/// What is left to do, in order, for some rows of a lane.
struct Encoded {
    lane: i64,
    rows: u64,
    writer: Option<Box<dyn FileWriter>>,
    chunk: Option<Chunk>,
    last: bool,
}

fn write(mut writer: Box<dyn FileWriter>, chunk: Option<Chunk>, last: bool) -> Result<Option<Box<dyn FileWriter>>> {
    chunk.map_or(Ok(()), |chunk| writer.append(chunk))?;
    if last { writer.finish().map(|()| None) } else { Ok(Some(writer)) }
}

impl Lane {
    fn job(&mut self, lane: i64, gathered: Option<Gathered>, last: bool) -> Job<Encoded> {
        let (encoder, mut writer) = (self.encoder.clone(), self.writer.take());
        Job::single(gathered.as_ref().map_or(0, |it| it.weight), move || {
            let rows = gathered.as_ref().map_or(0, Gathered::rows);
            let mut chunk = gathered.map(|it| it.encode(&*encoder)).transpose()?;
            if let Some(whole) = writer.take_if(|_| last) {
                write(whole, chunk.take(), last)?;
            }
            Ok(Encoded { lane, rows, writer, chunk, last })
        })
    }
}

struct Jobs<F> {
    events: iter::Fuse<Stream<Event>>,
    create: F,
    lanes: BTreeMap<i64, Lane>,
    /// The lane that got rows last, and so may have a chunk ready.
    latest: i64,
}

impl<F: FnMut(i64) -> Result<Output>> Jobs<F> {
    fn next(&mut self) -> Result<Option<Job<Encoded>>> {
        loop {
            if let Some(lane) = self.lanes.get_mut(&self.latest)
                && let Some(ready) = lane.gatherer.take_ready()
            {
                return Ok(Some(lane.job(self.latest, Some(ready), false)));
            }
            let ended = match self.events.next().transpose()? {
                Some(Event::Rows(number, rows)) => {
                    let mut lane = self.lanes.remove(&number).map_or_else(|| self.start(number), Ok)?;
                    lane.gatherer.push(rows);
                    self.lanes.insert(number, lane);
                    self.latest = number;
                    continue;
                }
                Some(Event::End(number)) => self.lanes.remove_entry(&number),
                None => self.lanes.pop_first(),
            };
            return Ok(ended.map(|(number, mut lane)| {
                let rest = lane.gatherer.take_rest();
                lane.job(number, rest, true)
            }));
        }
    }

    fn start(&mut self, number: i64) -> Result<Lane> {
        let Output { encoder, writer } = (self.create)(number)?;
        Ok(Lane { gatherer: Gatherer::new(encoder.row_multiple()), encoder, writer: Some(writer) })
    }
}

/// Writes and finishes a file for each lane. It gives the number of rows.
pub(super) fn fan_out(
    workers: &Workers,
    events: Stream<Event>,
    create: impl FnMut(i64) -> Result<Output> + Send + 'static,
) -> Result<u64> {
    let mut jobs = Jobs { events: events.fuse(), create, lanes: BTreeMap::new(), latest: 0 };
    let (mut writers, mut written) = (HashMap::new(), 0);
    for encoded in workers.ordered(4, Box::new(iter::from_fn(move || jobs.next().transpose()))) {
        let Encoded { lane, rows, writer, chunk, last } = encoded?;
        if let Some(writer) = writer.or_else(|| writers.remove(&lane)) {
            writers.extend(workers.run(|| write(writer, chunk, last))?.map(|writer| (lane, writer)));
        }
        written += rows;
    }
    Ok(written)
}
