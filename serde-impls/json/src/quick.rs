//! Parses the JSON that programs write, which every dialect reads alike, with little work a value.
//!
//! `None` means that something needs a rule or a message: a value that does not fit, a repeated key, bad syntax. The
//! batch is then read again by the full parser.

use hformat_core::{
    column::{ColumnBuilder as Column, ListBuilder},
    serde::Cell,
};
use hformat_fast_text::scan::Marks;

use crate::{
    decode::{UNKNOWN_KEY, jiter},
    plan::Node,
    scalar::{self, Fate},
};

/// Past this, a map's keys are sorted to find repeats.
const FEW_KEYS: usize = 8;

pub struct Quick<'a> {
    /// All the records, so that loads may run past the current one. Whoever reads a record checks where it ended.
    data: &'a [u8],
    at: usize,
    /// The keys of the maps that are open.
    keys: Vec<&'a [u8]>,
    pub fates: Vec<(String, Fate)>,
}

impl<'a> Quick<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, at: 0, keys: Vec::new(), fates: Vec::new() }
    }

    /// Reads a record as the fields of `node`. Each of `columns` has `rows` values so far.
    pub fn row(
        &mut self,
        span: &Cell,
        node: &Node,
        places: &[Option<usize>],
        columns: &mut [Column],
        rows: usize,
    ) -> Option<()> {
        self.at = span.start as usize;
        self.eat(b'{').then_some(())?;
        self.members(node, |field| places[field], columns, rows)?;
        self.data.get(self.at..span.end as usize)?.iter().all(|&byte| is_space(byte)).then_some(())
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.data.get(self.at) {
                Some(&byte) if byte > b' ' || !is_space(byte) => return byte,
                Some(_) => self.at += 1,
                None => return 0,
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    /// After an item: whether another follows.
    #[inline(always)]
    fn goes_on(&mut self, closing: u8) -> Option<bool> {
        let byte = self.peek();
        self.at += 1;
        (byte == b',' || byte == closing).then_some(byte == b',')
    }

    /// Takes the string that starts here, unless it has escapes.
    #[inline(always)]
    fn plain_string(&mut self) -> Option<Cell> {
        let start = self.at + 1;
        let end = start + Marks::<2, true>(*b"\"\\").find(self.data.get(start..)?)?;
        (self.data[end] == b'"').then(|| self.at = end + 1).map(|()| start as u32..end as u32)
    }

    fn key(&mut self) -> Option<Cell> {
        (self.peek() == b'"').then(|| self.plain_string())?.filter(|_| self.eat(b':'))
    }

    fn text(&self, cell: &Cell) -> &'a [u8] {
        &self.data[cell.start as usize..cell.end as usize]
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<usize> {
        let count = hformat_fast_text::parse::leading_digits(&self.data[self.at..]);
        self.at += count;
        (count > 0).then_some(count)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<Cell> {
        let start = self.at;
        self.at += usize::from(self.data.get(start) == Some(&b'-'));
        let count = self.digits()?;
        if (count > 1) & (self.data[self.at - count] == b'0') {
            return None;
        }
        if self.data.get(self.at) == Some(&b'.') {
            self.at += 1;
            self.digits()?;
        }
        if let [b'e' | b'E', rest @ ..] = &self.data[self.at..] {
            self.at += 1 + usize::from(matches!(rest, [b'+' | b'-', ..]));
            self.digits()?;
        }
        Some(start as u32..self.at as u32)
    }

    #[inline(always)]
    fn word<const N: usize>(&mut self, word: &[u8; N]) -> Option<Cell> {
        (self.data[self.at..].first_chunk() == Some(word)).then(|| self.at += N)?;
        Some((self.at - N) as u32..self.at as u32)
    }

    fn skip(&mut self) -> Option<()> {
        let mut json = jiter(&self.data[self.at..]);
        json.next_skip().ok().map(|()| self.at += json.current_index())
    }

    #[inline(always)]
    fn value(&mut self, node: &Node, column: &mut Column) -> Option<()> {
        let cell = match self.peek() {
            b'"' => match self.plain_string() {
                Some(cell) => cell,
                None => return self.escaped_string(node, column),
            },
            b'n' => return self.word(b"null").map(|_| column.push_null()),
            b'{' | b'[' => return self.nested(node, column),
            b't' => self.word(b"true")?,
            b'f' => self.word(b"false")?,
            _ => self.number()?,
        };
        scalar::push_cell(column, node, self.data, &cell).ok()
    }

    #[cold]
    fn escaped_string(&mut self, node: &Node, column: &mut Column) -> Option<()> {
        let mut json = jiter(&self.data[self.at..]);
        scalar::push(column, &node.ty, json.known_str().ok()?.as_bytes()).ok()?;
        self.at += json.current_index();
        Some(())
    }

    fn nested(&mut self, node: &Node, column: &mut Column) -> Option<()> {
        self.at += 1;
        match (self.data[self.at - 1], column) {
            (b'[', Column::Array(out)) => {
                let mut more = !self.eat(b']');
                while more {
                    self.value(&node.children[0], &mut out.children[0])?;
                    more = self.goes_on(b']')?;
                }
                out.end_value();
            }
            (b'{', Column::Struct(out)) => {
                let rows = out.children.first().map_or(0, Column::rows);
                self.members(node, Some, &mut out.children, rows)?;
                out.end_value();
            }
            (b'{', Column::Map(out)) => self.entries(node, out)?,
            _ => return None,
        }
        Some(())
    }

    fn entries(&mut self, node: &Node, out: &mut ListBuilder) -> Option<()> {
        let (first, mut more) = (self.keys.len(), !self.eat(b'}'));
        while more {
            let key = self.key()?;
            self.keys.push(self.text(&key));
            scalar::push_cell(&mut out.children[0], &node.children[0], self.data, &key).ok()?;
            self.value(&node.children[1], &mut out.children[1])?;
            more = self.goes_on(b'}')?;
        }
        let keys = &mut self.keys[first..];
        let repeats = if keys.len() <= FEW_KEYS {
            (1..keys.len()).any(|at| keys[..at].contains(&keys[at]))
        } else {
            keys.sort_unstable();
            keys.windows(2).any(|pair| pair[0] == pair[1])
        };
        let is_utf8 = keys.iter().all(|key| key.is_ascii() || str::from_utf8(key).is_ok());
        self.keys.truncate(first);
        (is_utf8 && !repeats).then(|| out.end_value())
    }

    fn members(
        &mut self,
        node: &Node,
        place_of: impl Fn(usize) -> Option<usize>,
        columns: &mut [Column],
        rows: usize,
    ) -> Option<()> {
        // While keys come in the schema's order, none can be a repeat.
        let (mut likely, mut in_order, mut filled, mut more) = (0, true, 0, !self.eat(b'}'));
        while more {
            self.peek();
            let field = match node.keys.label_at(&self.data[self.at..], likely) {
                Some(len) => {
                    self.at += len;
                    Some(likely)
                }
                None => {
                    let key = self.key()?;
                    in_order = false;
                    node.keys.find(str::from_utf8(self.text(&key)).ok()?.as_bytes(), likely)
                }
            };
            match field.map(|field| (field, place_of(field))) {
                Some((_, Some(place))) if !in_order && columns[place].rows() > rows => return None,
                Some((field, Some(place))) => {
                    self.value(&node.children[field], &mut columns[place])?;
                    filled += 1;
                }
                Some(_) => self.skip()?,
                None => self.skip().map(|()| self.fates.push((node.path.clone(), UNKNOWN_KEY)))?,
            }
            likely = field.map_or(likely, |field| field + 1);
            more = self.goes_on(b'}')?;
        }
        if filled < columns.len() {
            columns.iter_mut().filter(|column| column.rows() == rows).for_each(Column::push_null);
        }
        Some(())
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}
