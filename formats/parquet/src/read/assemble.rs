//! Builds nested columns from their leaves' repetition and definition levels.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use hformat_core::{HiveType, ReadOptions, Result, column};

use super::{cursor::Entries, leaf::Leaf};
use crate::schema::{Level, Node};

impl Entries {
    /// Which of a node's values are not NULL, and how many it has.
    fn presence(&self, node: &Node) -> (Option<NullBuffer>, usize) {
        let Level { repetition, definition } = node.slot;
        if self.definition.is_empty() {
            return (None, self.len - self.repetition.iter().filter(|&&level| level > repetition).count());
        }
        let mut kept = Vec::new();
        if !self.repetition.is_empty() {
            kept.resize(self.len, 0);
            let mut len = 0;
            for (&repeated, &defined) in self.repetition.iter().zip(&self.definition) {
                kept[len] = defined;
                len += usize::from((repeated <= repetition) & (defined >= definition));
            }
            kept.truncate(len);
        }
        let levels = if self.repetition.is_empty() { &self.definition } else { &kept };
        let present = NullBuffer::new(BooleanBuffer::collect_bool(levels.len(), |at| levels[at] >= node.defined));
        (Some(present).filter(|present| present.null_count() > 0), levels.len())
    }

    /// The offsets of a list that has `len` values.
    fn offsets(&self, list: Level, element: Level, len: usize) -> OffsetBuffer<i32> {
        let (mut offsets, mut lists, mut elements) = (vec![0; len + 1], 0, 0);
        for (at, &repeated) in self.repetition.iter().enumerate() {
            let defined = self.definition.get(at).copied().unwrap_or(u16::MAX);
            lists += usize::from((repeated <= list.repetition) & (defined >= list.definition));
            elements += i32::from((repeated <= element.repetition) & (defined >= element.definition));
            offsets[lists] = elements;
        }
        OffsetBuffer::new(offsets.into())
    }
}

/// Builds a node's column, taking its leaves from the back of `leaves`.
pub fn assemble(node: &Node, leaves: &mut Vec<(&Leaf, Entries)>, options: &ReadOptions) -> Result<ArrayRef> {
    let shape = &leaves[leaves.len() - 1].1;
    let (nulls, len) = shape.presence(node);
    if node.children.is_empty() {
        let (leaf, entries) = leaves.remove(leaves.len() - 1);
        return leaf.finish(entries.values, nulls, len, options).map_err(|error| error.in_column(&node.path));
    }
    if let HiveType::Struct(fields) = &node.ty {
        let children = node.children.iter().map(|child| assemble(child, leaves, options));
        return column::structure(fields, children.collect::<Result<_>>()?, nulls, len);
    }
    let offsets = shape.offsets(node.slot, node.children[0].slot, len);
    let mut child =
        |index: usize| assemble(&node.children[index], leaves, options).map_err(|error| error.in_list(&offsets));
    match (child(0)?, (node.children.len() == 2).then(|| child(1)).transpose()?) {
        (keys, Some(values)) => {
            column::map_dropping_null_keys(offsets, keys, values, nulls, &mut options.bad_values(&node.path))
        }
        (elements, None) => column::list(offsets, elements, nulls),
    }
}
