//! A leaf's pages, from their shreds to a finished column chunk.
//!
//! A column chunk has one dictionary, but its pages are encoded on many threads. So a page that wants one numbers its
//! own distinct values, and is renumbered and compressed when it joins the chunk.

use hformat_core::{Result, column::BytesColumn, dictionary::Dictionary};
use parquet::{
    basic::{Encoding, Type as Physical},
    schema::types::ColumnDescPtr,
};

use super::{bloom, shred::Shreds, statistics::Summary, strings};
use crate::{
    codec::PageCodec,
    encoding::{hybrid, width_of},
    page::{PageKind, StoredPage},
};

/// How many values are looked at before giving up on a dictionary.
pub const SAMPLE: usize = 1024;

/// Whether a column that showed `distinct` values among its first `seen` may have no more than `most`.
pub fn may_have_at_most(distinct: usize, seen: usize, most: usize) -> bool {
    // Drawing n times from k values gives about n²/2k repeats. A quarter of that allows for chance.
    distinct <= most && (seen < SAMPLE || (seen - distinct) * 8 * most >= seen * seen.min(SAMPLE))
}

/// How one leaf is written.
pub struct Column {
    pub descriptor: ColumnDescPtr,
    pub codec: PageCodec,
    pub dictionary: bool,
    /// Whether the encodings that Parquet 2.0 added may be used.
    pub deltas: bool,
    /// The false-positive rate of its bloom filter, if it has one.
    pub bloom: Option<f64>,
}

/// A page's values.
pub enum Encoded {
    /// They are in the page's body.
    Direct(Encoding),
    /// Keys into the page's own dictionary, whose entries lie end to end. Their keys ascend, and may have gaps.
    Keyed { offsets: Vec<usize>, data: Vec<u8>, entry_keys: Vec<u32>, keys: Vec<u32> },
}

/// A page that has not yet joined a column chunk.
pub struct Draft {
    summary: Summary,
    /// The page if its values are direct; else its levels.
    page: StoredPage,
    values: Encoded,
    hashes: Vec<u64>,
}

pub struct DataPage {
    pub summary: Summary,
    pub encoding: Encoding,
    pub stored: StoredPage,
}

/// A column chunk that is being gathered.
#[derive(Default)]
pub struct OpenChunk {
    pub pages: Vec<DataPage>,
    pub hashes: Vec<u64>,
    dictionary: Dictionary,
    page_bytes: usize,
}

fn write_levels(levels: &[u16], max: i16, body: &mut Vec<u8>) {
    if max > 0 {
        let start = body.len() + 4;
        body.resize(start, 0);
        hybrid::encode(levels, width_of(max as u64), body);
        let size = (body.len() - start) as u32;
        body[start - 4..start].copy_from_slice(&size.to_le_bytes());
    }
}

impl Column {
    pub fn draft(&self, shreds: &Shreds, rows: usize) -> Result<Draft> {
        let mut body = Vec::new();
        write_levels(&shreds.levels.repetition, self.descriptor.max_rep_level(), &mut body);
        write_levels(&shreds.levels.definition, self.descriptor.max_def_level(), &mut body);
        let strings: usize = shreds.strings.iter().map(|array| array.len() - array.null_count()).sum();
        let (values, bounds) = match (&shreds.narrow[..], &shreds.wide[..]) {
            ([], []) if strings == 0 => (Encoded::Direct(Encoding::PLAIN), None),
            ([], []) => self.encode_strings(&shreds.strings, strings, &mut body),
            ([], wide) => self.encode_wide(wide, &mut body),
            (narrow, _) => self.encode_narrow(narrow, &mut body),
        };
        let entries = shreds.levels.definition.len();
        let summary =
            Summary { rows, entries, nulls: entries - strings - shreds.narrow.len() - shreds.wide.len(), bounds };
        let page = match values {
            Encoded::Direct(encoding) => {
                let is_int64 = encoding == Encoding::PLAIN && self.descriptor.physical_type() == Physical::INT64;
                let integers = if is_int64 { shreds.narrow.len() } else { 0 };
                StoredPage::new(PageKind::Data, entries, encoding, &body, integers, self.codec)?
            }
            Encoded::Keyed { .. } => StoredPage { plain_size: body.len(), bytes: body },
        };
        let hashes =
            if self.bloom.is_some() && matches!(values, Encoded::Direct(_)) { self.hashes(shreds) } else { Vec::new() };
        Ok(Draft { summary, page, values, hashes })
    }

    fn hashes(&self, shreds: &Shreds) -> Vec<u64> {
        let mut hashes = Vec::new();
        for column in shreds.strings.iter().map(|array| BytesColumn::of(array)) {
            hashes.extend((0..column.rows()).filter_map(|row| column.get(row)).map(bloom::hash));
        }
        if shreds.strings.is_empty() {
            self.hash_numbers(&shreds.narrow, &mut hashes);
            self.hash_numbers(&shreds.wide, &mut hashes);
        }
        hashes
    }

    /// The encodings of the dictionary page and of the pages that use it.
    pub fn dictionary_encodings(&self) -> (Encoding, Encoding) {
        if self.deltas {
            (Encoding::PLAIN, Encoding::RLE_DICTIONARY)
        } else {
            (Encoding::PLAIN_DICTIONARY, Encoding::PLAIN_DICTIONARY)
        }
    }
}

impl OpenChunk {
    /// About how much memory it takes, and so at most how large it will be in the file.
    pub fn size(&self) -> usize {
        self.page_bytes + self.dictionary.data().len() + 32 * self.dictionary.len() + 8 * self.hashes.len()
    }

    pub fn push(&mut self, draft: Draft, column: &Column) -> Result<()> {
        let Draft { summary, page, values, hashes } = draft;
        let (encoding, stored) = match values {
            Encoded::Direct(encoding) => (encoding, page),
            Encoded::Keyed { offsets, data, entry_keys, mut keys } => {
                let mut renumbered = vec![0; entry_keys.last().map_or(0, |&last| last as usize + 1)];
                for (key, pair) in entry_keys.into_iter().zip(offsets.windows(2)) {
                    renumbered[key as usize] = self.dictionary.intern(&data[pair[0]..pair[1]]);
                }
                keys.iter_mut().for_each(|key| *key = renumbered[*key as usize]);
                let width = width_of(renumbered.iter().max().map_or(0, |&key| key.into())).max(1);
                let (mut body, encoding) = (page.bytes, column.dictionary_encodings().1);
                body.push(width as u8);
                hybrid::encode(&keys, width, &mut body);
                (encoding, StoredPage::new(PageKind::Data, summary.entries, encoding, &body, 0, column.codec)?)
            }
        };
        self.hashes.extend(hashes);
        self.page_bytes += stored.bytes.len() + size_of::<DataPage>();
        self.pages.push(DataPage { summary, encoding, stored });
        Ok(())
    }

    /// Ends the dictionary, and gives its page if it has entries.
    pub fn close_dictionary(&mut self, column: &Column) -> Result<Option<StoredPage>> {
        let dictionary = std::mem::take(&mut self.dictionary);
        if column.bloom.is_some() {
            self.hashes.extend(dictionary.entries().map(bloom::hash));
        }
        let (mut prefixed, encoding) = (Vec::new(), column.dictionary_encodings().0);
        let body = if column.descriptor.physical_type() == Physical::BYTE_ARRAY {
            dictionary.entries().for_each(|entry| strings::write_plain(entry, &mut prefixed));
            &prefixed
        } else {
            dictionary.data()
        };
        (!dictionary.is_empty())
            .then(|| StoredPage::new(PageKind::Dictionary, dictionary.len(), encoding, body, 0, column.codec))
            .transpose()
    }
}
