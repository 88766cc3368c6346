//! Chooses each file's format and opens it.

use std::sync::Arc;

use hformat_core::{Codec, FileReader, InputFormat, ReadOptions, Registry, Result};
use hformat_table::TableDef;

use super::{Reading, former, input::InputFile};
use crate::{Context, pipeline::guarded};

const HEAD_SIZE: u64 = 256;
/// The formats whose records any row SerDe can read.
const ROW_CONTAINERS: [&str; 2] = ["text", "sequencefile"];

pub(crate) struct OpenFile {
    pub format: &'static str,
    pub reader: Arc<dyn FileReader>,
}

pub(crate) struct Opener {
    registry: Registry,
    forced: Option<Arc<dyn InputFormat>>,
    declared: Option<Arc<dyn InputFormat>>,
    pub options: ReadOptions,
}

/// Hive's text may hold control characters and any encoding, but no binary format starts without a zero or a bad byte.
fn is_plain_text(head: &[u8]) -> bool {
    const SHORTEST: usize = 8;
    head.len() >= SHORTEST
        && !head.contains(&0)
        && str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
}

impl Opener {
    pub(crate) fn new(context: &Context, table: &TableDef, reading: &Reading) -> Result<Self> {
        let registry = context.registry.clone();
        let format = |name: &Option<String>| name.as_deref().map(|name| registry.input(name)).transpose();
        let options = ReadOptions {
            schema: Some(table.columns.clone()).filter(|columns| !columns.is_empty()),
            serde: table.serde.as_deref().map(|name| registry.serde(name)).transpose()?,
            properties: table.properties.clone(),
            timezone: reading.timezone.clone(),
            assume_utc: reading.assume_utc,
            calendar: reading.calendar,
            bad_values: reading.bad_values,
            report: context.report.clone(),
        };
        Ok(Self { forced: format(&reading.format)?, declared: format(&table.format)?, registry, options })
    }

    /// The format of a file with no magic. It is text, unless it is binary and was meant to be something else.
    fn format_without_magic(&self, name: &str, head: &[u8]) -> Result<Arc<dyn InputFormat>> {
        let laid_out = self.options.serde.is_some()
            || self.declared.as_ref().is_some_and(|it| it.name() == "text")
            || former::serde(&self.options.properties, "text").is_some();
        if let Some(format) = self.registry.input_by_extension(name).filter(|_| !laid_out) {
            return Ok(format);
        }
        let by_name = || self.registry.input(self.registry.output_by_extension(name)?.name()).ok();
        let binary = head.contains(&0) && Codec::split_extension(name).1 == Codec::None;
        self.declared.clone().or_else(by_name).filter(|_| binary).map_or_else(|| self.registry.input("text"), Ok)
    }

    /// A file written before `SET FILEFORMAT` does not use the table's SerDe.
    fn options_for(&self, format: &str) -> Result<ReadOptions> {
        let serves = |declared: &str| {
            declared == format || ROW_CONTAINERS.contains(&declared) && ROW_CONTAINERS.contains(&format)
        };
        let serde = self.options.serde.clone().filter(|_| self.declared.as_ref().is_none_or(|it| serves(it.name())));
        let former = former::serde(&self.options.properties, format).map(|name| self.registry.serde(name));
        Ok(ReadOptions { serde: former.transpose()?.or(serde), ..self.options.clone() })
    }

    fn open_unnamed(&self, file: &InputFile) -> Result<OpenFile> {
        let source = file.open()?;
        let open = |format: &Arc<dyn InputFormat>| {
            Ok(OpenFile {
                format: format.name(),
                reader: format.open(source.clone(), &self.options_for(format.name())?)?,
            })
        };
        if let Some(format) = &self.forced {
            return open(format);
        }
        let head = source.read(0..source.size().min(HEAD_SIZE))?;
        match self.registry.input_by_magic(&head).as_ref().map(open) {
            // Text may start with the letters of a magic, as "ORCHARD" does.
            Some(Err(_)) if is_plain_text(&head) && self.declared.as_ref().is_none_or(|it| it.name() == "text") => {
                open(&self.format_without_magic(&file.name, &head)?)
            }
            Some(opened) => opened,
            None => open(&self.format_without_magic(&file.name, &head)?),
        }
    }

    /// The format that a file's first bytes and name stand for.
    pub(crate) fn format_of(&self, file: &InputFile) -> Result<&'static str> {
        let source = file.open()?;
        let head = source.read(0..source.size().min(HEAD_SIZE))?;
        match self.registry.input_by_magic(&head).filter(|_| !is_plain_text(&head)) {
            Some(format) => Ok(format.name()),
            None => Ok(self.format_without_magic(&file.name, &head)?.name()),
        }
    }

    pub(crate) fn open(&self, file: &InputFile) -> Result<OpenFile> {
        guarded(|| self.open_unnamed(file)).map_err(|error| error.in_file(&file.name))
    }
}
