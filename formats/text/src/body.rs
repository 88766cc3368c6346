//! The lines of a file between its header and its footer.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use hformat_core::{Bytes, Codec, Result, Source};
use hformat_hadoop::lines::{Block, Blocks};

use crate::Margins;

/// Each line of `text`, without its end.
pub(crate) fn lines(text: &[u8]) -> Vec<Range<u32>> {
    const PIECE: usize = 128 << 10;
    let (mut spans, mut start) = (Vec::with_capacity(text.len() / 64), 0);
    // The search for a CR never pauses, so it brings each piece into cache faster than the one for LFs would.
    for (piece, base) in text.chunks(PIECE).zip((0..).step_by(PIECE)) {
        let other = if memchr::memchr(b'\r', piece).is_some() { b'\r' } else { b'\n' };
        for at in memchr::memchr2_iter(b'\n', other, piece).map(|at| base + at) {
            if at >= start {
                spans.push(start as u32..at as u32);
                start = at + 1 + usize::from(text[at] == b'\r' && text.get(at + 1) == Some(&b'\n'));
            }
        }
    }
    if start < text.len() {
        spans.push(start as u32..text.len() as u32);
    }
    spans
}

/// Where the last line of `text` starts.
fn last_line_start(text: &[u8]) -> usize {
    let line = text.strip_suffix(b"\n").unwrap_or(text);
    memchr::memrchr2(b'\n', b'\r', line.strip_suffix(b"\r").unwrap_or(line)).map_or(0, |at| at + 1)
}

/// Blocks of the lines that are rows.
pub(crate) struct Body {
    blocks: Blocks,
    margins: Margins,
    /// Blocks that may hold footer lines, with how many lines each has, as far as a footer is long.
    held: VecDeque<(Block, usize)>,
    ended: bool,
    /// The header's lines so far, with their ends.
    pub header: Vec<u8>,
    /// The footer's, once the file has ended.
    pub footer: Vec<u8>,
}

impl Body {
    pub(crate) fn open(source: Arc<dyn Source>, margins: Margins, block_size: usize) -> Result<Self> {
        let blocks = Blocks::open(source, block_size)?;
        Ok(Self { blocks, margins, held: VecDeque::new(), ended: false, header: Vec::new(), footer: Vec::new() })
    }

    pub(crate) fn codec(&self) -> Codec {
        self.blocks.codec()
    }

    fn drop_header(&mut self, data: &mut Bytes) {
        let spans = lines(data);
        let end = spans.get(self.margins.header).map_or(data.len(), |span| span.start as usize);
        self.margins.header = self.margins.header.saturating_sub(spans.len());
        self.header.extend_from_slice(&data.split_to(end));
    }

    /// Where the last `most` lines of `text` start, and how many it has of them.
    fn last_lines(text: &[u8], most: usize) -> (usize, usize) {
        let earlier = |&start: &usize| (start > 0).then(|| last_line_start(&text[..start]));
        let starts = std::iter::successors(Some(text.len()), earlier).take(most + 1);
        starts.zip(0..).last().unwrap_or_default()
    }

    fn drop_footer(&mut self) {
        let (mut left, mut parts) = (self.margins.footer, Vec::new());
        for (block, _) in self.held.iter_mut().rev() {
            let (start, count) = Self::last_lines(&block.data, left);
            parts.push(block.data.split_off(start));
            left -= count;
        }
        self.footer = parts.into_iter().rev().flatten().collect();
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        let lines_behind_first = |held: &VecDeque<(Block, usize)>| held.iter().skip(1).map(|it| it.1).sum::<usize>();
        while !self.ended && (self.held.is_empty() || lines_behind_first(&self.held) < self.margins.footer) {
            let Some(mut block) = self.blocks.next().transpose()? else {
                self.ended = true;
                self.drop_footer();
                break;
            };
            if self.margins.header > 0 {
                self.drop_header(&mut block.data);
            }
            let (_, count) = Self::last_lines(&block.data, self.margins.footer);
            self.held.push_back((block, count));
        }
        Ok(self.held.pop_front().map(|(block, _)| block))
    }
}

impl Iterator for Body {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        std::iter::from_fn(|| self.next_block().transpose()).find(|it| !it.as_ref().is_ok_and(|it| it.data.is_empty()))
    }
}
