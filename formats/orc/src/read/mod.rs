//! Reading.

mod column;
mod decimal;
mod describe;
mod input;
mod skipping;
mod split;
mod stripe;
mod tail;
mod values;

use std::sync::{Arc, OnceLock};

use hformat_core::{
    ColumnMatching, Error, Field, FileReader, ReadOptions, ReadRequest, Result, Schema, Source, Splits,
    describe::{Claims, Description},
    merge::Mergeable,
    predicate::Predicate,
    salvage::Units,
};
pub use input::Input;
pub use stripe::Stripe;
use tail::Tail;

use crate::{
    identity::Identity,
    proto::{self, Metadata, StripeStatistics},
    statistics::Trust,
    types::Tree,
};

/// An open file.
#[derive(Clone)]
pub struct OrcFile {
    pub source: Arc<dyn Source>,
    pub options: ReadOptions,
    pub tail: Arc<Tail>,
    pub tree: Arc<Tree>,
    pub trust: Trust,
    metadata: OnceLock<Result<Metadata>>,
}

fn is_placeholder(name: &str) -> bool {
    name.strip_prefix("_col").is_some_and(|number| number.parse::<u32>().is_ok())
}

impl OrcFile {
    pub fn open(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Self> {
        let tail = Tail::read(&*source)?;
        let declared = |index: usize, name: &str| {
            let table = options.schema.as_ref()?;
            Some(table.get(if is_placeholder(name) { index } else { Field::position(table, name)? })?.ty.clone())
        };
        let tree = Tree::from_types(&tail.footer.types, declared).map_err(|error| error.at_byte(tail.footer_start))?;
        let identity = Identity::of(&tail.postscript, &tail.footer);
        let calendar = identity.recorded_calendar().or(options.calendar).unwrap_or(identity.usual_calendar());
        let (tail, tree, trust) = (Arc::new(tail), Arc::new(tree), Trust { identity, calendar });
        Ok(Self { source, options: options.clone(), tail, tree, trust, metadata: OnceLock::new() })
    }

    pub fn stripe_count(&self) -> usize {
        self.tail.footer.stripes.len()
    }

    /// One stripe's statistics, by column id. They are empty if the file has none.
    pub fn stripe_statistics(&self, number: usize) -> Result<StripeStatistics> {
        let read = || {
            let (range, what) = (self.tail.metadata.clone(), "the stripe statistics");
            self.tail
                .framing
                .read_message(self.source.read(range.clone())?, what)
                .map_err(|error| error.at_byte(range.start))
        };
        let stripes = &self.metadata.get_or_init(read).as_ref().map_err(Error::clone)?.stripe_stats;
        let stored = stripes.get(number).filter(|_| stripes.len() == self.stripe_count());
        proto::decode(stored.cloned().unwrap_or_default(), "the stripe statistics")
    }
}

impl FileReader for OrcFile {
    fn schema(&self) -> &Schema {
        &self.tree.schema
    }

    fn column_matching(&self) -> ColumnMatching {
        let unnamed = self.tree.top == [0] || self.schema().iter().all(|field| is_placeholder(&field.name));
        if unnamed || self.options.properties.flag("orc.force.positional.evolution") {
            ColumnMatching::ByPosition
        } else {
            ColumnMatching::ByName
        }
    }

    fn rows(&self) -> Option<u64> {
        Some(self.tail.rows)
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        split::splits(self, request)
    }

    fn units(self: Arc<Self>, request: &ReadRequest) -> Result<Option<Units>> {
        split::units(self, request).map(Some)
    }

    fn describe(&self, predicate: Option<&Predicate>) -> Result<Description> {
        describe::describe(self, predicate)
    }

    fn claims(self: Arc<Self>) -> Result<Claims> {
        describe::claims(self)
    }

    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Ok(Arc::new(crate::merge::MergeableFile::new(self)?))
    }
}
