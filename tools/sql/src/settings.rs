//! What `SET` changes, and the variables that `${name}` stands for.

use std::collections::BTreeMap;

use hformat::{Error, Result};
use hformat_table::partition::NULL_VALUE;

pub(crate) const DYNAMIC_PARTITION: &str = "hive.exec.dynamic.partition";
pub(crate) const DYNAMIC_PARTITION_MODE: &str = "hive.exec.dynamic.partition.mode";
pub(crate) const MAPRED_MODE: &str = "hive.mapred.mode";
pub(crate) const WAREHOUSE_DIR: &str = "hive.metastore.warehouse.dir";
pub(crate) const PRINT_CURRENT_DB: &str = "hive.cli.print.current.db";
pub(crate) const DEFAULT_FORMAT: &str = "hive.default.fileformat";
pub(crate) const IGNORE_NONEXISTENT: &str = "hive.exec.drop.ignorenonexistent";
const COMPRESS_OUTPUT: &str = "hive.exec.compress.output";
const OUTPUT_CODECS: [&str; 2] =
    ["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"];

/// The settings that have an effect, or would, and the values that they may have. The first is the default.
const CHOICES: [(&str, &[&str]); 9] = [
    (DYNAMIC_PARTITION, &["true", "false"]),
    (DYNAMIC_PARTITION_MODE, &["strict", "nonstrict"]),
    (MAPRED_MODE, &["nonstrict", "strict"]),
    (PRINT_CURRENT_DB, &["false", "true"]),
    (DEFAULT_FORMAT, &["TextFile", "SequenceFile", "RCFile", "ORC", "Avro", "Parquet"]),
    (IGNORE_NONEXISTENT, &["false", "true"]),
    (COMPRESS_OUTPUT, &["false", "true"]),
    ("hive.exec.default.partition.name", &[NULL_VALUE]),
    ("hive.support.quoted.identifiers", &["column"]),
];

/// Values by key. A variable's key starts with `hivevar:`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(BTreeMap<String, String>);

fn plain(key: &str) -> &str {
    key.strip_prefix("hiveconf:").unwrap_or(key)
}

impl Settings {
    pub(crate) fn set(&mut self, key: &str, mut value: &str) -> Result<()> {
        if let Some((_, choices)) = CHOICES.iter().find(|(known, _)| *known == plain(key)) {
            let wrong = || Error::usage(format!("{key} cannot be `{value}`"), format!("use {}", choices.join(" or ")));
            value = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value)).ok_or_else(wrong)?;
        }
        self.0.insert(plain(key).to_owned(), value.to_owned());
        Ok(())
    }

    /// Gives every setting its default. Variables stay.
    pub(crate) fn reset(&mut self) {
        self.0.retain(|key, _| key.starts_with("hivevar:"));
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let default = || CHOICES.iter().find(|(known, _)| *known == plain(key)).map(|(_, choices)| choices[0]);
        self.0.get(plain(key)).map(String::as_str).or_else(default)
    }

    pub(crate) fn is(&self, key: &str, value: &str) -> bool {
        self.get(key) == Some(value)
    }

    pub(crate) fn all(&self) -> BTreeMap<&str, &str> {
        let defaults = CHOICES.iter().map(|(key, choices)| (*key, choices[0]));
        defaults.chain(self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))).collect()
    }

    /// The name of the codec that text, SequenceFile and RCFile are written with, if output is compressed.
    pub(crate) fn output_codec(&self) -> Option<String> {
        let class = OUTPUT_CODECS.iter().find_map(|key| self.get(key)).unwrap_or("DefaultCodec");
        let name = class.rsplit('.').next()?.trim_end_matches("Codec").to_lowercase();
        self.is(COMPRESS_OUTPUT, "true").then(|| name.replace("default", "deflate").replace("zstandard", "zstd"))
    }

    /// Puts values in place of `${name}`, `${hivevar:name}`, `${hiveconf:key}` and `${env:NAME}`.
    pub(crate) fn substitute(&self, text: &str) -> Result<String> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            done += before;
            let Some((name, after)) = after.split_once('}').filter(|(name, _)| !name.contains([' ', '\n', '$'])) else {
                (done, rest) = (done + "${", after);
                continue;
            };
            let value = match name.strip_prefix("env:") {
                Some(name) => std::env::var(name).ok(),
                None => self.get(&format!("hivevar:{name}")).or(self.get(name)).map(str::to_owned),
            };
            let remedy = format!(
                "pass --hivevar {}=VALUE, or in a string write $\\173 for ${{",
                name.trim_start_matches("hivevar:")
            );
            done += &value.ok_or_else(|| Error::usage(format!("the variable ${{{name}}} has no value"), remedy))?;
            rest = after;
        }
        Ok(done + rest)
    }
}
