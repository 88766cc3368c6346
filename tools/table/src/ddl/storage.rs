//! The names and classes by which Hive knows its formats.

pub(super) const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
pub(super) const JSON: &str = "org.apache.hadoop.hive.serde2.JsonSerDe";
pub(super) const OPEN_CSV: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";
pub(super) const BINARY_COLUMNAR: &str = "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe";

/// A format.
pub(super) struct Storage {
    /// Its name in hformat.
    pub format: &'static str,
    /// What `STORED AS` takes. The first is the one printed.
    pub keywords: &'static [&'static str],
    /// How the names of its InputFormat classes end.
    pub input_formats: &'static [&'static str],
    /// How the name of its SerDe ends, if it has its own and takes no other.
    pub own_serde: Option<&'static str>,
}

pub(super) const STORAGES: [Storage; 6] = [
    Storage { format: "text", keywords: &["TEXTFILE"], input_formats: &["TextInputFormat"], own_serde: None },
    Storage {
        format: "sequencefile",
        keywords: &["SEQUENCEFILE"],
        input_formats: &["SequenceFileInputFormat"],
        own_serde: None,
    },
    Storage { format: "rcfile", keywords: &["RCFILE"], input_formats: &["RCFileInputFormat"], own_serde: None },
    Storage {
        format: "orc",
        keywords: &["ORC", "ORCFILE"],
        input_formats: &["OrcInputFormat"],
        own_serde: Some("OrcSerde"),
    },
    Storage {
        format: "avro",
        keywords: &["AVRO", "AVROFILE"],
        input_formats: &["AvroContainerInputFormat"],
        own_serde: Some("AvroSerDe"),
    },
    Storage {
        format: "parquet",
        keywords: &["PARQUET", "PARQUETFILE"],
        input_formats: &[".MapredParquetInputFormat", ".DeprecatedParquetInputFormat"],
        own_serde: Some("ParquetHiveSerDe"),
    },
];

/// The format that a SerDe class belongs to, if it is not a row SerDe.
pub(super) fn owner_of(serde: &str) -> Option<&'static Storage> {
    STORAGES.iter().find(|storage| storage.own_serde.is_some_and(|own| serde.ends_with(own)))
}
