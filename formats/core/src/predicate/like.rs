//! SQL's `LIKE`.

use std::ops::Bound;

use memchr::memmem;

use super::Value;

/// A pattern: `%` is any text, `_` is one character, and a backslash makes the next character literal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// The parts between `%` signs. There is at least one.
    segments: Vec<Segment>,
}

/// Literal runs, with one `_` between each two.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Segment(Vec<Vec<u8>>);

fn is_continuation(byte: &u8) -> bool {
    byte & 0xC0 == 0x80
}

impl Segment {
    /// What follows this segment, if `text` starts with it.
    fn strip_start<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.0[1..].iter().try_fold(text.strip_prefix(&self.0[0][..])?, |rest, run| {
            let rest = rest.get(1..)?;
            rest[rest.iter().take_while(|byte| is_continuation(byte)).count()..].strip_prefix(&run[..])
        })
    }

    /// What precedes this segment, if `text` ends with it.
    fn strip_end<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let (last, others) = self.0.split_last()?;
        others.iter().try_rfold(text.strip_suffix(&last[..])?, |rest, run| {
            rest[..rest.iter().rposition(|byte| !is_continuation(byte))?].strip_suffix(&run[..])
        })
    }

    /// What follows this segment's first occurrence.
    fn skip_past<'a>(&self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            text = &text[memmem::find(text, &self.0[0])?..];
            match self.strip_start(text).filter(|_| !text.first().is_some_and(is_continuation)) {
                Some(rest) => return Some(rest),
                None => text = text.get(1..)?,
            }
        }
    }
}

impl Pattern {
    /// Reads a pattern.
    pub fn new(text: &str) -> Self {
        let (mut segments, mut runs, mut run) = (Vec::new(), Vec::new(), Vec::new());
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' | b'_' => runs.push(std::mem::take(&mut run)),
                b'\\' => run.push(bytes.next().unwrap_or(byte)),
                _ => run.push(byte),
            }
            if byte == b'%' {
                segments.push(Segment(std::mem::take(&mut runs)));
            }
        }
        runs.push(run);
        segments.push(Segment(runs));
        Self { segments }
    }

    /// Whether the whole of `text` matches.
    pub fn matches(&self, text: &[u8]) -> bool {
        let Some(rest) = self.segments[0].strip_start(text) else { return false };
        match self.segments[1..].split_last() {
            None => rest.is_empty(),
            Some((last, middle)) => last
                .strip_end(rest)
                .and_then(|rest| middle.iter().try_fold(rest, |rest, it| it.skip_past(rest)))
                .is_some(),
        }
    }

    /// The range of all text that starts as every match must.
    pub(super) fn prefix_range(&self) -> (Bound<Value<'static>>, Bound<Value<'static>>) {
        let prefix = &self.segments[0].0[0];
        let mut after = prefix.clone();
        // UTF-8 never holds 0xFF, so the last byte can always grow.
        let high = after.last_mut().map(|last| *last += 1).map(|()| Value::Bytes(after.into()));
        (Bound::Included(Value::Bytes(prefix.clone().into())), high.map_or(Bound::Unbounded, Bound::Excluded))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_count_characters_and_can_be_escaped() {
        let cases = [
            ("", "", true),
            ("%", "", true),
            ("_", "", false),
            ("_", "é", true),
            ("__", "é", false),
            ("%__%", "é", false),
            ("a%a", "a", false),
            ("%aab_d%", "aaabcd", true),
            ("%_é", "éé", true),
            ("a\\%", "a%", true),
            ("a\\_", "ab", false),
            ("a%b%c", "acb", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(Pattern::new(pattern).matches(text.as_bytes()), expected, "{text:?} LIKE {pattern:?}");
        }
    }
}
