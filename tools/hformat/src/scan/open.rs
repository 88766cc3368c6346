//! Chooses each file's format and opens it.

use std::sync::Arc;

use hformat_core::{
    BadValues, Codec, FileReader, InputFormat, ReadOptions, Registry, Result, Source, salvage::IntactStart,
};
use hformat_table::TableDef;

use super::{Reading, former, input::InputFile};
use crate::{Context, pipeline::guarded};

const HEAD_SIZE: u64 = 256;
/// The formats whose records any row SerDe can read.
const ROW_CONTAINERS: [&str; 2] = ["text", "sequencefile"];

type Format = Arc<dyn InputFormat>;

pub(crate) struct OpenFile {
    pub format: &'static str,
    pub reader: Arc<dyn FileReader>,
}

#[derive(Clone)]
pub(crate) struct Opener {
    registry: Registry,
    forced: Option<Format>,
    declared: Option<Format>,
    expects_damage: bool,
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
        let (forced, declared) = (format(&reading.format)?, format(&table.format)?);
        Ok(Self { forced, declared, expects_damage: reading.salvage, registry, options })
    }

    /// One whose readers let bad values pass, and count nothing.
    pub(super) fn lenient(&self) -> Self {
        let options = ReadOptions { bad_values: BadValues::Hive, report: Arc::default(), ..self.options.clone() };
        Self { options, ..self.clone() }
    }

    /// The format of a file with no magic. It is text, unless it is binary and was meant to be something else.
    fn format_without_magic(&self, name: &str, head: &[u8]) -> Result<Format> {
        let laid_out = self.options.serde.is_some()
            || self.declared.as_ref().is_some_and(|it| it.name() == "text")
            || former::serde(&self.options.properties, "text").is_some();
        if let Some(format) = self.registry.input_by_extension(name).filter(|_| !laid_out) {
            return Ok(format);
        }
        let by_name = || self.registry.input(self.registry.output_by_extension(name)?.name()).ok();
        let binary = (head.contains(&0) || self.expects_damage && !is_plain_text(head))
            && Codec::split_extension(name).1 == Codec::None;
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

    /// The format that a file's first bytes and name stand for, and another to try before it.
    fn formats(&self, name: &str, source: &dyn Source) -> Result<(Format, Option<Format>)> {
        if let Some(format) = &self.forced {
            return Ok((format.clone(), None));
        }
        let head = source.read(0..source.size().min(HEAD_SIZE))?;
        // Text may start with the letters of a magic, as "ORCHARD" does.
        let may_be_text = is_plain_text(&head) && self.declared.as_ref().is_none_or(|it| it.name() == "text");
        match self.registry.input_by_magic(&head) {
            Some(format) if !may_be_text => Ok((format, None)),
            doubtful => Ok((self.format_without_magic(name, &head)?, doubtful)),
        }
    }

    fn open_unnamed(&self, file: &InputFile) -> Result<OpenFile> {
        let source = file.open()?;
        let open = |format: Format| {
            let reader = format.open(source.clone(), &self.options_for(format.name())?)?;
            Ok(OpenFile { format: format.name(), reader })
        };
        let (format, doubtful) = self.formats(&file.name, &*source)?;
        doubtful.and_then(|format| open(format).ok()).map_or_else(|| open(format), Ok)
    }

    /// The name of a file's format, without opening it as one.
    pub(crate) fn format_of(&self, file: &InputFile) -> Result<&'static str> {
        Ok(self.formats(&file.name, &*file.open()?)?.0.name())
    }

    /// See [`InputFormat::intact_start`].
    pub(super) fn intact_start(&self, file: &InputFile) -> Result<Option<IntactStart>> {
        let source = file.open()?;
        let (format, _) = self.formats(&file.name, &*source)?;
        format.intact_start(source, &self.options_for(format.name())?)
    }

    pub(crate) fn open(&self, file: &InputFile) -> Result<OpenFile> {
        guarded(|| self.open_unnamed(file)).map_err(|error| error.in_file(&file.name))
    }
}
