//! The formats and SerDes that a program knows, found by name, magic or extension.

use std::{fmt, sync::Arc};

use crate::{Codec, Error, InputFormat, OutputFormat, Result, did_you_mean, serde::SerDe};

/// Formats and SerDes. Of two that match, the one added later wins, so a program can replace a built-in one.
#[derive(Clone, Default)]
pub struct Registry {
    inputs: Vec<Arc<dyn InputFormat>>,
    outputs: Vec<Arc<dyn OutputFormat>>,
    serdes: Vec<Arc<dyn SerDe>>,
}

fn named<T: ?Sized>(known: &[Arc<T>], what: &str, name: &str, name_of: fn(&T) -> &'static str) -> Result<Arc<T>> {
    let found = known.iter().rfind(|it| name_of(it).eq_ignore_ascii_case(name));
    found.cloned().ok_or_else(|| {
        Error::usage(format!("unknown {what} `{name}`"), did_you_mean(name, known.iter().map(|it| name_of(it))))
    })
}

/// Whether a file's name ends in one of `extensions`, perhaps followed by a codec's.
fn has_extension(file: &str, extensions: &[&str]) -> bool {
    let last = Codec::split_extension(file).0.rsplit_once('.');
    last.is_some_and(|(_, last)| extensions.iter().any(|extension| extension.eq_ignore_ascii_case(last)))
}

impl Registry {
    /// Adds a format that can be read.
    pub fn add_input(&mut self, format: impl InputFormat + 'static) {
        self.inputs.push(Arc::new(format));
    }

    /// Adds a format that can be written.
    pub fn add_output(&mut self, format: impl OutputFormat + 'static) {
        self.outputs.push(Arc::new(format));
    }

    /// Adds a SerDe.
    pub fn add_serde(&mut self, serde: impl SerDe + 'static) {
        self.serdes.push(Arc::new(serde));
    }

    /// The input format with this name.
    pub fn input(&self, name: &str) -> Result<Arc<dyn InputFormat>> {
        named(&self.inputs, "input format", name, InputFormat::name)
    }

    /// The output format with this name.
    pub fn output(&self, name: &str) -> Result<Arc<dyn OutputFormat>> {
        named(&self.outputs, "output format", name, OutputFormat::name)
    }

    /// The SerDe with this short name or Java class.
    pub fn serde(&self, name: &str) -> Result<Arc<dyn SerDe>> {
        match self.serdes.iter().rfind(|serde| serde.class_names().contains(&name)) {
            Some(serde) => Ok(serde.clone()),
            None => named(&self.serdes, "SerDe", name, SerDe::name),
        }
    }

    /// The input format whose magic starts `head`.
    pub fn input_by_magic(&self, head: &[u8]) -> Option<Arc<dyn InputFormat>> {
        self.inputs.iter().rfind(|format| format.recognises(head)).cloned()
    }

    /// The input format that a file's extension stands for.
    pub fn input_by_extension(&self, file: &str) -> Option<Arc<dyn InputFormat>> {
        self.inputs.iter().rfind(|format| has_extension(file, format.extensions())).cloned()
    }

    /// The output format that a file's extension stands for.
    pub fn output_by_extension(&self, file: &str) -> Option<Arc<dyn OutputFormat>> {
        self.outputs.iter().rfind(|format| has_extension(file, format.extensions())).cloned()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = self.inputs.iter().map(|format| format.name());
        out.debug_list().entries(inputs.chain(self.serdes.iter().map(|serde| serde.name()))).finish()
    }
}
