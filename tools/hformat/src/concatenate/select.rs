//! Lists the partitions to merge. Whatever must stop the run stops it here, before anything has changed.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use hformat_core::{
    Error, Result, Schema, WriteOptions,
    predicate::{Bounds, Column, Predicate, Verdict},
};
use hformat_table::{
    names::could_be_buckets,
    partition::{canonical, parse_value},
};

use serde::{Deserialize, Serialize};

use super::Run;
use crate::{
    commit::{Stamp, disowned_files, name_of},
    layout::{Layout, check_whole_table, partition_columns, prune, stamped_files, table_root},
    storage::{each, is_url},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Selected {
    /// From the folder that was named.
    pub path: PathBuf,
    /// Its visible files, as paths from it.
    pub files: Vec<(PathBuf, Stamp)>,
}

impl Selected {
    pub(super) fn size(&self) -> u64 {
        self.files.iter().map(|(_, stamp)| stamp.size).sum()
    }
}

impl Run<'_> {
    /// Whether a partition has the values that `--partition` gives, however they are spelt.
    fn is_named(&self, columns: &Schema, values: &[Option<String>]) -> Result<bool> {
        let (strict, mut verdicts) = (WriteOptions::default(), vec![None; columns.len()]);
        for (key, wanted) in &self.options.partition {
            let level = columns.index_of(key)?;
            let spelt = |value| canonical(value, &columns[level].ty, &mut strict.losses("")).map_err(|_| value);
            *verdicts[level].get_or_insert(false) |= spelt(parse_value(wanted)) == spelt(values[level].as_deref());
        }
        Ok(!verdicts.contains(&Some(false)))
    }

    pub(super) fn select(&self, folder: &Path) -> Result<Vec<Selected>> {
        check_whole_table(table_root(folder))?;
        let layout = Layout::of(folder, true, &self.table.partition_columns)?;
        let stray = |path: &Path| {
            self.context.report.note(format!("{} is in no partition: left as it is", path.display()));
            Ok(())
        };
        let partitions = layout.partitions(&|_| true, &stray)?;
        let columns = partition_columns(&layout.keys, &self.table.partition_columns, &partitions);
        if columns.is_empty() && (self.options.filter.is_some() || !self.options.partition.is_empty()) {
            return Err(Error::usage("there are no partitions to choose from", "leave out --partition and --where"));
        }
        let parse =
            |text: &String| Predicate::parse(text, &columns).map_err(|it| it.within("among the partition columns"));
        let filter = self.options.filter.as_ref().map(parse).transpose()?.unwrap_or(Predicate::TRUE);
        let mut wanted = Vec::new();
        for partition in partitions {
            self.context.progress.check()?;
            match prune(&filter, 0, &partition.values).verdict(&|_: &Column| Bounds::UNKNOWN) {
                Verdict::SomeRows => {
                    return Err(Error::usage("--where compares two columns", "compare each with a value"));
                }
                Verdict::EveryRow if self.is_named(&columns, &partition.values)? => wanted.push(partition),
                _ => {}
            }
        }
        let disowned: HashSet<_> = disowned_files(self.context, table_root(folder))?.into_iter().collect();
        let selected = each(is_url(folder), wanted, |partition| {
            self.context.progress.check()?;
            let mut files = stamped_files(&partition.path)?;
            files.retain(|(file, _)| disowned.is_empty() || !disowned.contains(&partition.path.join(file)));
            let names: Vec<_> = files.iter().map(|(file, _)| name_of(file)).collect();
            if self.options.table.is_none()
                && !self.options.not_bucketed
                && could_be_buckets(names.iter().map(AsRef::as_ref))
            {
                let cause = "the files' names have several numbers, which stand for buckets if the table is bucketed";
                let remedy = "pass --ddl with its definition, or --not-bucketed if you know that it is not";
                return Err(Error::usage(cause, remedy).in_file(partition.path.display()));
            }
            Ok(Selected { path: partition.path.strip_prefix(folder).unwrap_or(&partition.path).into(), files })
        })?;
        if selected.is_empty() && !self.options.partition.is_empty() {
            return Err(Error::usage("no partition has the values that --partition gives", "list them with inspect"));
        }
        Ok(selected)
    }
}
