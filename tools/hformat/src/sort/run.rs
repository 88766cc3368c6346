//! Sorted rows, in memory or in a file that has no name and so cannot be left behind.

use std::{io::Seek, path::Path};

use arrow_array::RecordBatch;
use arrow_ipc::{reader::StreamDecoder, writer::StreamWriter};
use arrow_select::{concat::concat_batches, take::take_record_batch};
use hformat_core::{Error, FileSource, Result, Source, adapt::without_dictionaries};

use super::keys::{Keys, prefix};
use crate::pipeline::{Stream, batch_weight};

/// The size of a run's batches. A merge holds one of each run.
pub(super) const BATCH_WEIGHT: usize = 1 << 20;

pub(super) struct Run(pub Stream<RecordBatch>);

impl Default for Run {
    fn default() -> Self {
        Self(Box::new(std::iter::empty()))
    }
}

impl Run {
    /// Sorts some batches, at least one, and spills them into `scratch` if it is given.
    pub(super) fn sort(keys: &Keys, batches: Vec<RecordBatch>, scratch: Option<&Path>) -> Result<Self> {
        let plain: Vec<_> =
            batches.into_iter().map(|batch| without_dictionaries(&batch, &keys.schema)).collect::<Result<_>>()?;
        let all = concat_batches(plain[0].schema_ref(), &plain)?;
        drop(plain);
        let key_rows = keys.of(&all)?;
        let mut order: Vec<(u128, u32)> = key_rows.iter().map(|key| prefix(key.data())).zip(0..).collect();
        order.sort_unstable();
        if key_rows.lengths().any(|length| length > size_of::<u128>()) {
            order
                .chunk_by_mut(|a, b| a.0 == b.0)
                .for_each(|ties| ties.sort_by_key(|(_, row)| key_rows.row(*row as usize)));
        }
        let step = (all.num_rows() * BATCH_WEIGHT / batch_weight(&all)).max(1);
        let sorted = order.chunks(step).map(|part| {
            let rows: arrow_array::UInt32Array = part.iter().map(|(_, row)| *row).collect::<Vec<_>>().into();
            Ok(take_record_batch(&all, &rows)?)
        });
        match scratch {
            Some(scratch) => Self::spill(sorted, scratch),
            None => Ok(Self(Box::new(sorted.collect::<Vec<_>>().into_iter()))),
        }
    }

    pub(super) fn spill(mut batches: impl Iterator<Item = Result<RecordBatch>>, scratch: &Path) -> Result<Self> {
        let Some(first) = batches.next().transpose()? else { return Ok(Self::default()) };
        let write = || {
            let mut file = tempfile::tempfile_in(scratch)?;
            let mut writer = StreamWriter::try_new_buffered(&file, first.schema_ref())?;
            std::iter::once(Ok(first)).chain(batches).try_for_each(|batch| Ok::<_, Error>(writer.write(&batch?)?))?;
            writer.finish()?;
            drop(writer);
            file.rewind()?;
            // Batches point into the mapped file, so they are not copied and take no private memory.
            let source = FileSource::from_file(String::new(), file)?;
            let (mut bytes, mut decoder) = (source.read(0..source.size())?.into(), StreamDecoder::new());
            Ok(Self(Box::new(std::iter::from_fn(move || decoder.decode(&mut bytes).map_err(Error::from).transpose()))))
        };
        write().map_err(|error: Error| error.within("spilling sorted rows").in_file(scratch.display()))
    }
}
