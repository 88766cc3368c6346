//! A schema prepared for reading JSON: which key leads to which field.

use foldhash::HashMap;
use hformat_core::{Field, HiveType, Properties, literal::write_json_string};
use hformat_fast_text::parse::Decimal;

use crate::Dialect;

pub struct Node {
    pub ty: HiveType,
    pub path: String,
    pub children: Vec<Node>,
    /// Empty unless this is a struct.
    pub keys: Keys,
    /// The quick parser of a decimal type.
    pub decimal: Option<Box<Decimal>>,
}

#[derive(Default)]
pub struct Keys {
    /// Each field's key.
    names: Vec<String>,
    labels: Vec<Label>,
    exact: HashMap<Vec<u8>, usize>,
    /// By lower-case key. Empty if case matters.
    folded: HashMap<String, usize>,
    dots_as_underscores: bool,
    positional_names: bool,
}

/// A field's key as JSON, with its colon.
struct Label {
    text: Vec<u8>,
    /// Its first 16 bytes, and which of them it has.
    head: u128,
    mask: u128,
}

impl Label {
    fn new(key: &str) -> Self {
        let mut text = Vec::new();
        write_json_string(&mut text, key.as_bytes());
        text.push(b':');
        let head = u128::from_le_bytes(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)));
        Self { head, mask: !u128::MAX.unbounded_shl(8 * text.len().min(16) as u32), text }
    }
}

impl Keys {
    /// The length of a field's key and colon, if `text` starts with them.
    #[inline(always)]
    pub fn label_at(&self, text: &[u8], field: usize) -> Option<usize> {
        let (label, (head, rest)) = (self.labels.get(field)?, text.split_first_chunk()?);
        let same = u128::from_le_bytes(*head) & label.mask == label.head
            && (label.text.len() <= 16 || rest.starts_with(&label.text[16..]));
        same.then_some(label.text.len())
    }

    /// The field that a key names. Keys mostly come in the schema's order, so `likely` is tried first.
    #[inline]
    pub fn find(&self, key: &[u8], likely: usize) -> Option<usize> {
        if self.names.get(likely).is_some_and(|name| name.as_bytes() == key) {
            return Some(likely);
        }
        self.exact.get(key).copied().or_else(|| self.find_loosely(str::from_utf8(key).ok()?))
    }

    fn find_loosely(&self, key: &str) -> Option<usize> {
        let key = if self.dots_as_underscores { &key.replace('.', "_") } else { key };
        let named = self.exact.get(key.as_bytes()).or_else(|| self.folded.get(&key.to_lowercase())).copied();
        // Hive writes `_col0`, `_col1`... where it has lost the names.
        let position =
            || key.strip_prefix("_col")?.parse().ok().filter(|&at| self.positional_names && at < self.names.len());
        named.or_else(position)
    }
}

impl Node {
    pub fn new(ty: &HiveType, path: String, dialect: Dialect, properties: &Properties) -> Self {
        let child = |(name, ty): (std::borrow::Cow<'_, str>, _)| {
            Self::new(
                ty,
                if path.is_empty() { name.into_owned() } else { format!("{path}.{name}") },
                dialect,
                properties,
            )
        };
        let children = ty.children().into_iter().map(child).collect();
        let keys = if let HiveType::Struct(fields) = ty { keys(fields, dialect, properties) } else { Keys::default() };
        let decimal = match *ty {
            HiveType::Decimal { precision, scale } => Some(Decimal::new(precision, scale).into()),
            _ => None,
        };
        Self { ty: ty.clone(), path, children, keys, decimal }
    }
}

fn keys(fields: &[Field], dialect: Dialect, properties: &Properties) -> Keys {
    let openx = dialect == Dialect::OpenX;
    let ignores_case = !openx || properties.get("case.insensitive").is_none() || properties.flag("case.insensitive");
    let key = |field: &Field| dialect.mapped_key(&field.name, properties).unwrap_or(&field.name).to_owned();
    let names: Vec<String> = fields.iter().map(key).collect();
    let numbered = || names.iter().enumerate().rev();
    Keys {
        exact: numbered().map(|(at, name)| (name.as_bytes().to_vec(), at)).collect(),
        folded: numbered().filter(|_| ignores_case).map(|(at, name)| (name.to_lowercase(), at)).collect(),
        dots_as_underscores: openx && properties.flag("dots.in.keys"),
        positional_names: dialect == Dialect::Hive,
        labels: names.iter().map(|name| Label::new(name)).collect(),
        names,
    }
}
