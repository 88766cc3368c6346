//! `TABLESAMPLE (BUCKET x OUT OF y)`.

use std::str::FromStr;

use hformat_core::{Error, Result};

use crate::Bucketing;

/// The rows that would fall into one of several buckets. It parses from `BUCKET 3 OUT OF 8 [ON a, b]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The bucket, counted from 0 though the text counts from 1.
    pub bucket: u32,
    /// The number of buckets.
    pub out_of: u32,
    /// The columns to hash. If there are none, those that the table is bucketed by.
    pub on: Vec<String>,
}

impl FromStr for Sample {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.split([',', '(', ')']).flat_map(str::split_whitespace);
        let mut number_after = |keywords: &[&str]| {
            keywords.iter().all(|it| words.next().is_some_and(|word| word.eq_ignore_ascii_case(it))).then_some(())?;
            words.next()?.parse::<u32>().ok()
        };
        let numbers = number_after(&["BUCKET"]).zip(number_after(&["OUT", "OF"]));
        let says_on = words.next().map(|word| word.eq_ignore_ascii_case("ON"));
        let on: Vec<String> = words.map(|name| name.trim_matches('`').to_owned()).collect();
        match numbers {
            Some((bucket, out_of))
                if (1..=out_of).contains(&bucket) && says_on.is_none_or(|it| it && !on.is_empty()) =>
            {
                Ok(Self { bucket: bucket - 1, out_of, on })
            }
            _ => Err(Error::usage(
                format!("`{text}` is not a sample"),
                "write it as 'BUCKET 3 OUT OF 8' or 'BUCKET 3 OUT OF 8 ON id', counting from 1",
            )),
        }
    }
}

impl Sample {
    /// The bucketing of which this sample is one bucket.
    pub fn bucketing(&self, table: Option<&Bucketing>) -> Result<Bucketing> {
        let columns = Some(&self.on).filter(|on| !on.is_empty()).or(table.map(|it| &it.columns)).ok_or_else(|| {
            let remedy = "pass a --ddl with CLUSTERED BY, or name the columns: 'BUCKET 3 OUT OF 8 ON id'";
            Error::usage("the table is not known to be bucketed, so a sample has nothing to hash", remedy)
        })?;
        let version = table.map_or(2, |it| it.version);
        Ok(Bucketing { columns: columns.clone(), sorted_by: Vec::new(), count: self.out_of, version })
    }

    /// Whether one of a table's buckets may hold rows of the sample.
    pub fn needs(&self, table: &Bucketing, bucket: u32) -> bool {
        let lower = |names: &[String]| names.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>();
        let (mut divisor, mut rest) = (table.count, self.out_of);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        !self.on.is_empty() && lower(&self.on) != lower(&table.columns) || bucket % divisor == self.bucket % divisor
    }
}
