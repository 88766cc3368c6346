//! What the names of a table's files and folders mean.

use hformat_core::Codec;

/// Whether Hive passes over a file or folder. It also stages output in folders named `-tmp.*` and `-ext-*`.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
        || name.starts_with("-tmp.")
        || name.starts_with("-ext-")
        || name.ends_with("_$folder$")
}

/// Whether a folder holds one branch of a UNION ALL, whose rows belong to the folder above.
pub fn is_union_folder(name: &str) -> bool {
    name.strip_prefix("HIVE_UNION_SUBDIR_").is_some_and(is_number)
}

pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

/// The bucket that a file holds if its table is bucketed: Hive's `000003_0`, or Presto's `<query>_bucket-00003`.
pub fn bucket_of(name: &str) -> Option<u32> {
    if let Some((_, rest)) = name.rsplit_once("_bucket-") {
        return leading_digits(rest).parse().ok();
    }
    let (task, rest) = name.split_once('_')?;
    task.parse().ok().filter(|_| is_number(task) && !leading_digits(rest).is_empty())
}

/// The same in a table bucketed by Spark, whose hash is not Hive's: `part-00000-<uuid>_00003.c000.orc`.
pub fn spark_bucket_of(name: &str) -> Option<u32> {
    let (_, number) = name.strip_prefix("part-")?.split('.').next()?.rsplit_once('_')?;
    number.parse().ok().filter(|_| number.len() == 5)
}

/// Whether the names of one folder's files could stand for several buckets.
pub fn could_be_buckets<'a>(names: impl IntoIterator<Item = &'a str>) -> bool {
    let mut numbers = names.into_iter().filter_map(|name| bucket_of(name).or_else(|| spark_bucket_of(name)));
    numbers.next().is_some_and(|first| numbers.any(|number| number != first))
}

/// The N of `_copy_N`, or 0.
pub fn copy_number(name: &str) -> u64 {
    name.rsplit_once("_copy_").and_then(|(_, rest)| leading_digits(rest).parse::<u32>().ok()).map_or(0, u64::from)
}

/// Hive's name for a bucket's file. Copy 0 is the first, and has no `_copy_N`.
pub fn file_name(bucket: u32, copy: u64, extension: &str) -> String {
    if copy == 0 { format!("{bucket:06}_0{extension}") } else { format!("{bucket:06}_0_copy_{copy}{extension}") }
}

/// The end of a name that says how to read the file, with its dots: `.orc`, `.csv.gz`, or nothing.
pub fn extension(name: &str) -> &str {
    let (stem, _) = Codec::split_extension(name);
    let is_word = |(_, last): &(&str, &str)| !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_alphabetic());
    &name[stem.rsplit_once('.').filter(is_word).map_or(stem, |(start, _)| start).len()..]
}

/// The name of the checksum file that Hadoop keeps beside a local file.
pub fn checksum_of(name: &str) -> String {
    format!(".{name}.crc")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_their_bucket_copy_and_extension() {
        let cases = [
            ("000003_0", Some(3), 0, ""),
            ("000012_1_copy_7.gz", Some(12), 7, ".gz"),
            ("00003_0_part-00000-ab.c000.snappy.orc", Some(3), 0, ".orc"),
            ("20180102_030405_00641_x1y2z_bucket-00234.csv.bz2", Some(234), 0, ".csv.bz2"),
            ("part-m-00001_1417075294718", None, 0, ""),
            ("events.1700000000", None, 0, ""),
        ];
        for (name, bucket, copy, end) in cases {
            assert_eq!((bucket_of(name), copy_number(name), extension(name)), (bucket, copy, end), "{name}");
        }
    }

    #[test]
    fn only_several_numbers_could_be_buckets() {
        assert!(could_be_buckets(["000000_0", "000001_0"]));
        assert!(could_be_buckets(["part-00000-a_00000.c000.orc", "part-00000-a_00001.c000.orc"]));
        assert!(!could_be_buckets(["000000_0", "000000_0_copy_1", "part-00001-a.c000.orc"]));
    }
}
