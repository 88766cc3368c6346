//! Seeded damage to every format, against the rows of the whole file.

use std::{
    fs,
    num::NonZero,
    ops::Range,
    path::{Path, PathBuf},
};

use hformat::{
    Context, ErrorKind, Reading, Result, TableDef, Writing,
    core::{BadValues, Compression, WriteOptions, literal::json_lines, salvage::LeftOut},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const SEEDS: u64 = 12;

fn read(path: &Path, reading: &Reading) -> Result<(Vec<String>, Vec<LeftOut>)> {
    let context = Context { threads: NonZero::new(2).unwrap(), ..Context::default() };
    let (scan, mut text) = (context.scan(&[path], reading)?, Vec::new());
    scan.batches().try_for_each(|batch| batch.map(|batch| json_lines(&mut text, scan.schema(), &batch)))?;
    Ok((String::from_utf8_lossy(&text).lines().map(str::to_owned).collect(), context.report.left_out()))
}

/// A whole file, and a place for damaged copies.
struct Case {
    folder: tempfile::TempDir,
    path: PathBuf,
    whole: Vec<u8>,
    rows: Vec<String>,
    reading: Reading,
}

impl Case {
    fn of(original: &Path, table: TableDef) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let reading =
            Reading { table: Some(table), bad_values: BadValues::Hive, assume_utc: true, ..Reading::default() };
        let (path, rows) = (folder.path().join(original.file_name().unwrap()), read(original, &reading).unwrap().0);
        Self { folder, path, whole: fs::read(original).unwrap(), rows, reading }
    }

    fn hives(name: &str) -> Self {
        let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/hive").join(name);
        let table = fs::read_to_string(case.join("table.sql")).unwrap().parse().unwrap();
        Self::of(&fs::read_dir(case.join("data")).unwrap().next().unwrap().unwrap().path(), table)
    }

    /// Each note holds a line break if `name` is a CSV file's.
    fn ours(name: &str, codec: &str, rows: u64) -> Self {
        let (folder, gap) = (tempfile::tempdir().unwrap(), if name.contains(".csv") { "\n" } else { " " });
        let line = |id: u64| format!("{id},\"{:x}{gap}{:x}\"\n", id.wrapping_mul(0x9E37_79B9_7F4A_7C15), id * 7919);
        let (source, path) = (folder.path().join("source.csv"), folder.path().join(name));
        fs::write(&source, "id,note\n".to_owned() + &(0..rows).map(line).collect::<String>()).unwrap();
        let compression = Some(codec.parse::<Compression>().unwrap());
        let options = WriteOptions { compression, stripe_size: Some(4000), ..WriteOptions::default() };
        let scan = Context::default().scan(&[source], &Reading::default()).unwrap();
        scan.convert(&path, &Writing { options, ..Writing::default() }).unwrap();
        let format = Some("sequencefile".to_owned()).filter(|_| name.ends_with(".seq"));
        Self::of(&path, TableDef { columns: scan.schema().clone(), format, ..TableDef::default() })
    }

    fn read(&self, bytes: &[u8], salvage: bool) -> Result<(Vec<String>, Vec<LeftOut>)> {
        fs::write(&self.path, bytes).unwrap();
        read(&self.path, &Reading { salvage, ..self.reading.clone() })
    }

    /// The bytes and rows of each stripe, or of each stretch between a SequenceFile's markers.
    fn units(&self) -> Vec<(Range<usize>, Range<usize>)> {
        fs::write(&self.path, &self.whole).unwrap();
        let scan = Context::default().scan(&[&self.path], &self.reading).unwrap();
        let file = scan.inspect().next().unwrap().unwrap();
        let stripes = file.description.stripes;
        let first = stripes[0].bytes.start as usize;
        let mut ends = vec![(first, 0)];
        if file.format == "sequencefile" {
            let marker = [&[0xFF; 4], &self.whole[first - 16..first]].concat();
            let markers = (first..self.whole.len()).filter(|&at| self.whole[at..].starts_with(&marker));
            let rows_before = |end| (end, self.read(&self.whole[..end], false).unwrap().0.len());
            ends.extend(markers.chain([self.whole.len()]).map(rows_before));
        } else {
            let next = |rows: &mut usize, it: &hformat::core::describe::StripeDescription| {
                *rows += it.rows.unwrap() as usize;
                Some((it.bytes.end as usize, *rows))
            };
            ends.extend(stripes.iter().scan(0, next));
        }
        ends.windows(2).map(|pair| (pair[0].0..pair[1].0, pair[0].1..pair[1].1)).collect()
    }

    /// A copy with one bit flipped, or with a stretch of zeros or of noise, and where that is.
    fn damaged(&self, seed: u64, within: Range<usize>) -> (Vec<u8>, Range<usize>) {
        let (mut random, mut bytes) = (StdRng::seed_from_u64(seed), self.whole.clone());
        let start = random.random_range(within.clone());
        let place = start..within.end.min(start + if seed.is_multiple_of(3) { 1 } else { random.random_range(8..400) });
        for byte in &mut bytes[place.clone()] {
            *byte = [*byte ^ 1 << random.random_range(0..8), 0, random.random()][seed as usize % 3];
        }
        (bytes, place)
    }

    /// Without checksums, a unit that is damaged may still decode, to other values.
    fn check_units(&self, name: &str, has_checksums: bool) {
        let (units, mut losses) = (self.units(), 0);
        assert!(units.len() > 2, "{name} has {} units", units.len());
        assert_eq!(self.read(&self.whole, true).unwrap(), (self.rows.clone(), Vec::new()), "{name}");
        let (body, overlap) = (units[0].0.start..units[units.len() - 1].0.end, |a: &Range<usize>, b: &Range<usize>| {
            a.start < b.end && b.start < a.end
        });
        for seed in 0..SEEDS * 2 {
            // Half of the damage starts at the edge of a unit, where the framing is.
            let edge = units[seed as usize % units.len()].0.start;
            let within = if seed < SEEDS { body.clone() } else { body.start.max(edge.saturating_sub(16))..edge + 32 };
            let (bytes, place) = self.damaged(seed, within);
            let (rows, left_out) = self.read(&bytes, true).unwrap_or_else(|it| panic!("{name}, {place:?}: {it}"));
            let case = format!("{name}, seed {seed}, {place:?}: {left_out:?}");
            assert_eq!(self.read(&bytes, false).is_err(), !left_out.is_empty(), "{case}");
            let lost: Vec<_> = left_out.iter().map(|it| it.bytes.start as usize..it.bytes.end as usize).collect();
            let mut rest = &rows[..];
            for (bytes, own) in &units {
                let (is_hit, own) = (overlap(bytes, &place), &self.rows[own.clone()]);
                if lost.iter().any(|lost| overlap(lost, bytes)) {
                    assert!(is_hit, "an intact unit at {bytes:?} was lost: {case}");
                    continue;
                }
                let found = rest.split_off(..own.len()).unwrap_or_else(|| panic!("rows are missing: {case}"));
                assert!(found == own || is_hit && !has_checksums, "wrong rows at {bytes:?}: {case}");
            }
            assert!(rest.is_empty(), "rows are left over: {case}");
            losses += left_out.len();
        }
        assert!(losses > 0, "{name}");
    }

    fn check_cuts(&self, name: &str) {
        for (bytes, rows) in self.units().into_iter().filter(|(_, rows)| !rows.is_empty()).take(4) {
            let cut = bytes.start.midpoint(bytes.end);
            let (found, left_out) = self.read(&self.whole[..cut], true).unwrap();
            assert!(found == self.rows[..rows.start], "{name}, {cut}: {} rows, not {}", found.len(), rows.start);
            assert_eq!(Vec::from_iter(left_out.iter().map(|it| it.bytes.end)), [cut as u64], "{name}");
        }
    }
}

#[test]
fn only_the_damaged_units_of_hives_files_are_lost() {
    for (name, has_checksums) in [
        ("orc-snappy-stripes", false),
        ("parquet-snappy-row-groups", false),
        ("avro-snappy", true),
        ("rcfile-text-gzip", true),
        ("rcfile-binary-deflate", true),
        ("sequencefile-block-gzip", true),
        ("sequencefile-none-syncs", false),
    ] {
        let case = Case::hives(name);
        case.check_units(name, has_checksums);
        if !name.starts_with("orc") && !name.starts_with("parquet") {
            case.check_cuts(name);
        }
    }
}

#[test]
fn only_the_damaged_units_of_our_files_are_lost() {
    for (name, codec, has_checksums) in [
        ("t.avro", "snappy", true),
        ("t.avro", "none", false),
        ("t.rc", "deflate", true),
        ("t.rc", "none", false),
        ("t.seq", "deflate", true),
        ("t.seq", "snappy", false),
    ] {
        let (case, name) = (Case::ours(name, codec, 1500), format!("{name} in {codec}"));
        case.check_units(&name, has_checksums);
        case.check_cuts(&name);
    }
}

#[test]
fn a_stripe_is_named_by_its_bytes_and_rows() {
    for name in ["orc-snappy-stripes", "parquet-snappy-row-groups"] {
        let case = Case::hives(name);
        let (place, rows) = case.units()[1].clone();
        let mut bytes = case.whole.clone();
        bytes[place.clone()].fill(0xAA);
        let [part] = &case.read(&bytes, true).unwrap().1[..] else { panic!("{name}") };
        assert_eq!(part.bytes, place.start as u64..place.end as u64, "{name}");
        assert_eq!((part.first_row, part.rows), (Some(rows.start as u64), Some(rows.len() as u64)), "{name}");
    }
}

#[test]
fn an_arrow_file_loses_one_batch_and_a_stream_the_rest() {
    let case = Case::ours("t.arrow", "none", 100);
    // After the magic come the schema, the one batch, and the stream's end.
    let starts: Vec<_> = (8..case.whole.len()).filter(|&at| case.whole[at..].starts_with(&[0xFF; 4])).collect();
    let (schema, footer) = (starts[0], *starts.last().unwrap());
    let batch = schema + 8 + u32::from_le_bytes(case.whole[schema + 4..][..4].try_into().unwrap()) as usize;
    let stream = [&case.whole[schema..footer], &case.whole[batch..footer - 50]].concat();
    let (rows, left_out) = case.read(&stream, true).unwrap();
    assert_eq!((rows, left_out[0].bytes.clone()), (case.rows.clone(), (footer - schema) as u64..stream.len() as u64));
    let mut file = case.whole.clone();
    file[batch + 4..batch + 40].fill(0x55);
    let (rows, left_out) = case.read(&file, true).unwrap();
    assert_eq!((rows.len(), left_out[0].bytes.clone()), (0, batch as u64..footer as u64));
}

#[test]
fn compressed_text_keeps_the_lines_before_a_cut() {
    let names = ["t.txt.gz", "t.txt.deflate", "t.txt.zst", "t.txt.snappy", "t.txt.lzo", "t.csv.gz", "t.jsonl.gz"];
    let codecs = ["gzip", "deflate", "zstd", "snappy", "lzop", "gzip", "gzip"];
    let ours = names.into_iter().zip(codecs).chain([("t.txt.bz2", "bzip2:1")]);
    let ours = ours.map(|(name, codec)| (name, Case::ours(name, codec, 20_000)));
    for (name, case) in ours.chain([("Hive's", Case::hives("text-gzip"))]) {
        assert_eq!(case.read(&case.whole, true).unwrap().1, [], "{name}");
        let cut = case.whole.len() * 9 / 10;
        for bytes in [case.whole[..cut].to_vec(), [&case.whole[..cut], &[0; 5000]].concat()] {
            let (rows, left_out) = case.read(&bytes, true).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(case.rows.starts_with(&rows) && rows.len() > case.rows.len() / 2, "{name}: {} rows", rows.len());
            assert!(matches!(&left_out[..], [it] if it.bytes.end == bytes.len() as u64), "{name}: {left_out:?}");
        }
    }
}

#[test]
fn no_line_is_kept_from_a_stream_that_fails_its_checksum() {
    for (name, codec) in [("t.txt.gz", "gzip"), ("t.txt.bz2", "bzip2"), ("t.txt.xz", "xz"), ("t.txt.lzo", "lzop")] {
        let mut case = Case::ours(name, codec, 1000);
        let size = case.whole.len();
        case.whole = case.whole.repeat(3);
        for seed in 0..SEEDS {
            let (bytes, place) = case.damaged(seed, size + 100..2 * size - 100);
            let (rows, left_out) = case.read(&bytes, true).unwrap();
            assert!(rows == case.rows && left_out.len() == 1, "{name}, {place:?}: {} rows, {left_out:?}", rows.len());
        }
    }
}

#[test]
fn a_bad_value_is_not_damage_and_is_counted_once() {
    let case = Case::ours("t.seq", "deflate", 10);
    let (path, context) = (case.folder.path().join("t.seq"), Context::default());
    fs::write(&path, &case.whole).unwrap();
    let table = Some(TableDef { columns: "id bigint, note date".parse().unwrap(), ..TableDef::default() });
    let reading = Reading { table, salvage: true, ..Reading::default() };
    assert_eq!(read(&path, &reading).unwrap_err().kind(), ErrorKind::BadValue);
    context.scan(&[&path], &Reading { bad_values: BadValues::Hive, ..reading }).unwrap().verify().unwrap();
    assert_eq!(Vec::from_iter(context.report.findings().iter().map(|it| it.count)), [10]);
}
