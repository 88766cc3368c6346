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
    /// Its default SerDe, and the InputFormat and OutputFormat that `STORED AS` gives.
    pub classes: [&'static str; 3],
    /// How the name of its SerDe ends, if it has its own and takes no other.
    pub own_serde: Option<&'static str>,
}

pub(super) const STORAGES: [Storage; 6] = [
    Storage {
        format: "text",
        classes: [
            LAZY_SIMPLE,
            "org.apache.hadoop.mapred.TextInputFormat",
            "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
        ],
        keywords: &["TEXTFILE"],
        input_formats: &["TextInputFormat"],
        own_serde: None,
    },
    Storage {
        format: "sequencefile",
        classes: [
            LAZY_SIMPLE,
            "org.apache.hadoop.mapred.SequenceFileInputFormat",
            "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
        ],
        keywords: &["SEQUENCEFILE"],
        input_formats: &["SequenceFileInputFormat"],
        own_serde: None,
    },
    Storage {
        format: "rcfile",
        classes: [
            BINARY_COLUMNAR,
            "org.apache.hadoop.hive.ql.io.RCFileInputFormat",
            "org.apache.hadoop.hive.ql.io.RCFileOutputFormat",
        ],
        keywords: &["RCFILE"],
        input_formats: &["RCFileInputFormat"],
        own_serde: None,
    },
    Storage {
        format: "orc",
        classes: [
            "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
            "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
            "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
        ],
        keywords: &["ORC", "ORCFILE"],
        input_formats: &["OrcInputFormat"],
        own_serde: Some("OrcSerde"),
    },
    Storage {
        format: "avro",
        classes: [
            "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
            "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
            "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
        ],
        keywords: &["AVRO", "AVROFILE"],
        input_formats: &["AvroContainerInputFormat"],
        own_serde: Some("AvroSerDe"),
    },
    Storage {
        format: "parquet",
        classes: [
            "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
        ],
        keywords: &["PARQUET", "PARQUETFILE"],
        input_formats: &[".MapredParquetInputFormat", ".DeprecatedParquetInputFormat"],
        own_serde: Some("ParquetHiveSerDe"),
    },
];

/// The format that a SerDe class belongs to, if it is not a row SerDe.
pub(super) fn owner_of(serde: &str) -> Option<&'static Storage> {
    STORAGES.iter().find(|storage| storage.own_serde.is_some_and(|own| serde.ends_with(own)))
}
