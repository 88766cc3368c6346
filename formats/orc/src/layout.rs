//! Which streams a column has, in the order of their positions in the row index.

use hformat_core::HiveType;

use crate::proto::StreamKind::{self, Data, Length, Present, Secondary};

/// How a stream's values are laid out, which decides how many numbers a position adds to its byte offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// The offset is all.
    Raw = 0,
    /// Then the values to skip in the run that starts there.
    Runs = 1,
    /// Then the bytes to skip in the run, and the bits to skip in the next.
    Bits = 2,
}

pub const PRESENT: (StreamKind, Coding) = (Present, Coding::Bits);

/// The streams that follow PRESENT. A dictionary's own streams have no positions, and are not among them.
pub fn value_streams(ty: &HiveType, dictionary: bool) -> &'static [(StreamKind, Coding)] {
    match ty {
        HiveType::Void | HiveType::Struct(_) => &[],
        HiveType::Boolean => &[(Data, Coding::Bits)],
        HiveType::Float | HiveType::Double => &[(Data, Coding::Raw)],
        HiveType::Decimal { .. } => &[(Data, Coding::Raw), (Secondary, Coding::Runs)],
        HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => &[(Data, Coding::Runs), (Secondary, Coding::Runs)],
        HiveType::Array(_) | HiveType::Map(..) => &[(Length, Coding::Runs)],
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary if !dictionary => {
            &[(Data, Coding::Raw), (Length, Coding::Runs)]
        }
        _ => &[(Data, Coding::Runs)],
    }
}

/// Where a row group starts in one stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The offset of its compression chunk, or of its first byte if there is no codec.
    pub stored: u64,
    /// The bytes to skip in that chunk once it is decompressed.
    pub bytes: u64,
    pub values: u64,
    pub bits: u64,
}

impl Position {
    /// Takes one stream's numbers from a row index entry.
    pub fn take(numbers: &mut impl Iterator<Item = u64>, coding: Coding, compressed: bool) -> Option<Self> {
        let mut next_if = |wanted: bool| if wanted { numbers.next() } else { Some(0) };
        Some(Self {
            stored: next_if(true)?,
            bytes: next_if(compressed)?,
            values: next_if(coding != Coding::Raw)?,
            bits: next_if(coding == Coding::Bits)?,
        })
    }

    /// Adds one stream's numbers to a row index entry.
    pub fn put(self, numbers: &mut Vec<u64>, coding: Coding, compressed: bool) {
        numbers.push(self.stored);
        numbers.extend(compressed.then_some(self.bytes));
        numbers.extend([self.values, self.bits].into_iter().take(coding as usize));
    }
}
