//! The header, and the framing of records and blocks.

use hformat_core::{
    Bytes, Codec, Error, Result,
    serde::{Cell, Records},
};
use hformat_hadoop::{
    Cursor, Input,
    container::{Header, MAX_PLAIN_SIZE},
    stream, vint,
};

const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
const MAX_BLOCK_RECORDS: usize = 1 << 26;

/// All that a header says.
#[derive(Clone, Debug)]
pub(crate) struct Framing {
    pub key_class: String,
    pub value_class: String,
    pub in_blocks: bool,
    pub header: Header,
}

/// A record or a block, as stored.
enum Unit<'a> {
    Record { key: &'a [u8], value: &'a [u8] },
    Block { records: usize, buffers: [&'a [u8]; 4] },
}

/// Whole records or blocks, with the sync markers between them.
pub(crate) struct Run {
    pub data: Bytes,
    pub offset: u64,
    pub records: u64,
}

/// Keys or values, each as its Writable wrote it.
#[derive(Default)]
pub(crate) struct Writables {
    pub data: Bytes,
    pub spans: Vec<Cell>,
}

impl Writables {
    pub(crate) fn records(&self) -> Records<'_> {
        Records { data: &self.data, spans: &self.spans }
    }
}

/// Keys or values that are being inflated.
#[derive(Default)]
struct Inflated {
    data: Vec<u8>,
    spans: Vec<Cell>,
}

impl Inflated {
    fn add_one(&mut self, codec: Codec, stored: &[u8]) -> Result<()> {
        let start = self.data.len() as u32;
        stream::decompress(codec, stored, &mut self.data, hformat_hadoop::block::MAX_RECORD)?;
        self.spans.push(start..self.data.len() as u32);
        Ok(())
    }

    fn add_block(&mut self, codec: Codec, records: usize, stored_lengths: &[u8], stored: &[u8]) -> Result<()> {
        let (mut lengths, start) = (Vec::new(), self.data.len());
        stream::decompress(codec, stored_lengths, &mut lengths, records * 5)?;
        let (mut lengths, mut end) = (&lengths[..], start);
        self.spans.reserve(records.min(lengths.len()));
        for _ in 0..records {
            let length = lengths.vint_length()?;
            self.spans.push(end as u32..(end + length) as u32);
            end += length;
        }
        if end - start > MAX_PLAIN_SIZE {
            return Err(Error::limit("the size of a block", end - start, MAX_PLAIN_SIZE));
        }
        stream::decompress(codec, stored, &mut self.data, end - start)?;
        if self.data.len() != end || !lengths.is_empty() {
            return Err(Error::corrupt("a block's lengths do not match its records"));
        }
        Ok(())
    }
}

#[inline]
fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    input.require(count)?;
    Ok(input.split_off(..count).unwrap_or_default())
}

impl Framing {
    pub(crate) fn read(input: &mut Cursor) -> Result<Self> {
        let [magic @ .., version] = input.array::<4>()?;
        if magic != *MAGIC {
            return Err(Error::corrupt("this is not a SequenceFile").with_remedy("check --from and the table's format"));
        } else if version != VERSION {
            let cause = format!("SequenceFile version {version} is not supported");
            return Err(Error::unsupported(cause, "rewrite it with any Hadoop since 0.12, which writes version 6"));
        }
        let (key_class, value_class, [compressed, in_blocks]) = (input.text()?, input.text()?, input.array()?);
        Ok(Self { key_class, value_class, in_blocks: in_blocks != 0, header: Header::read(input, compressed != 0)? })
    }

    /// The header up to the codec.
    pub(crate) fn front(&self) -> Vec<u8> {
        let mut front = [&MAGIC[..], &[VERSION]].concat();
        vint::write_prefixed(&mut front, self.key_class.as_bytes());
        vint::write_prefixed(&mut front, self.value_class.as_bytes());
        front.extend([self.header.codec != Codec::None, self.in_blocks].map(u8::from));
        front
    }

    /// Moves past a record or a block without looking inside, and gives its number of records.
    #[inline]
    fn skip_unit(&self, input: &mut Cursor) -> Result<usize> {
        if !self.in_blocks {
            let size = input.length()?;
            return input.skip(4 + size).map(|()| 1);
        }
        let records = input.vint_length()?;
        (0..4).try_for_each(|_| input.vint_length().and_then(|size| input.skip(size)))?;
        Ok(records)
    }

    /// The next run of at least `size` bytes, or the rest of the file. With `one_sync` it also ends before a marker.
    pub(crate) fn next_run(&self, input: &mut Cursor, size: usize, one_sync: bool) -> Result<Option<Run>> {
        let sync = self.header.sync;
        let mut synced = false;
        while sync.skip(input).map_err(|error| error.at_byte(input.position()))? {
            synced = true;
        }
        let (mut start, mut records, mut end) = (input.clone(), 0, input.position());
        while input.remaining() > 0 {
            let at = input.position();
            if self.in_blocks && !synced {
                return Err(Error::corrupt("a block does not start with a sync marker").at_byte(at));
            }
            records += self.skip_unit(input).map_err(|error| error.at_byte(at))? as u64;
            end = input.position();
            if end - start.position() >= size.min(MAX_PLAIN_SIZE) as u64
                || (one_sync && input.peek(1)?.starts_with(&[0xFF]))
            {
                break;
            }
            synced = false;
            while sync.skip(input).map_err(|error| error.at_byte(end))? {
                synced = true;
            }
        }
        let (offset, size) = (start.position(), (end - start.position()) as usize);
        Ok(if size == 0 { None } else { Some(Run { data: start.take(size)?, offset, records }) })
    }

    #[inline]
    fn unit<'a>(&self, input: &mut &'a [u8]) -> Result<Unit<'a>> {
        while self.header.sync.skip(input)? {}
        if !self.in_blocks {
            let (size, key_size) = (input.length()?, input.length()?);
            let parts = take(input, size)?.split_at_checked(key_size);
            let (key, value) = parts.ok_or_else(|| Error::corrupt("a key is longer than its record"))?;
            return Ok(Unit::Record { key, value });
        }
        let (records, mut buffers) = (input.vint_length()?, [&[][..]; 4]);
        if records > MAX_BLOCK_RECORDS {
            return Err(Error::limit("the number of records in a block", records, MAX_BLOCK_RECORDS));
        }
        for buffer in &mut buffers {
            *buffer = input.vint_length().and_then(|size| take(input, size))?;
        }
        Ok(Unit::Block { records, buffers })
    }

    /// Takes about `size` bytes of values off the front of a run, and their keys if they are wanted.
    pub(crate) fn unpack(&self, run: &mut Run, size: usize, with_keys: bool) -> Result<[Writables; 2]> {
        let (codec, mut input) = (self.header.codec, &run.data[..]);
        let in_place = codec == Codec::None && !self.in_blocks;
        let (mut keys, mut values) = (Inflated::default(), Inflated::default());
        while !input.is_empty()
            && values.data.len() + keys.data.len() + values.spans.len() < size.clamp(1, MAX_PLAIN_SIZE)
        {
            let at = run.offset + (run.data.len() - input.len()) as u64;
            let added = self.unit(&mut input).and_then(|unit| match unit {
                Unit::Record { key, value } => {
                    if with_keys {
                        keys.add_one(Codec::None, key)?;
                    }
                    if !in_place {
                        return values.add_one(codec, value);
                    }
                    let end = (run.data.len() - input.len()) as u32;
                    values.spans.push(end - value.len() as u32..end);
                    Ok(())
                }
                Unit::Block { records, buffers } => {
                    if with_keys {
                        keys.add_block(codec, records, buffers[0], buffers[1])?;
                    }
                    values.add_block(codec, records, buffers[2], buffers[3])
                }
            });
            added.map_err(|error| error.at_byte(at))?;
        }
        let taken = run.data.split_to(run.data.len() - input.len());
        run.offset += taken.len() as u64;
        let values = Writables { data: if in_place { taken } else { values.data.into() }, spans: values.spans };
        Ok([Writables { data: keys.data.into(), spans: keys.spans }, values])
    }
}
