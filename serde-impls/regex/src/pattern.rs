//! Java's regular expressions in the syntax of `fancy-regex`.

use std::fmt::Write;

/// Java's classes hold only ASCII.
fn class(letter: char) -> Option<&'static str> {
    Some(match letter.to_ascii_lowercase() {
        'd' => "0-9",
        'w' => "0-9A-Za-z_",
        's' => r" \t\n\x0B\f\r",
        'h' => r"\t\p{Zs}",
        'v' => r"\n\x0B\f\r\x85\x{2028}\x{2029}",
        _ => return None,
    })
}

const POSIX: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

fn push_literal(out: &mut String, character: char) {
    _ = write!(out, r"\x{{{:X}}}", character as u32);
}

/// Translates what follows a backslash, and gives the rest.
fn push_escape<'a>(out: &mut String, text: &'a str) -> &'a str {
    let mut characters = text.chars();
    let (Some(first), rest) = (characters.next(), characters.as_str()) else {
        out.push('\\');
        return text;
    };
    let posix = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).filter(|(name, _)| POSIX.contains(name));
    let not = if first.is_ascii_uppercase() { "^" } else { "" };
    match (first, class(first), posix) {
        (_, Some(members), _) => _ = write!(out, "[{not}{members}]"),
        ('p' | 'P', _, Some((name, rest))) => {
            _ = write!(out, "[{not}[:{}:]]", name.to_ascii_lowercase());
            return rest;
        }
        ('Q', ..) => {
            let (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            literal.chars().for_each(|character| push_literal(out, character));
            return rest;
        }
        ('0', ..) => {
            let most = if rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
            let (digits, rest) =
                rest.split_at(rest.bytes().take(most).take_while(|it| matches!(it, b'0'..=b'7')).count());
            push_literal(out, u8::from_str_radix(digits, 8).unwrap_or(0).into());
            return rest;
        }
        _ if first.is_ascii_alphanumeric() => out.extend(['\\', first]),
        _ => push_literal(out, first),
    }
    rest
}

/// A pattern that matches the whole of a record wherever Java's would, as RegexSerDe compiles it.
pub(crate) fn translate(java: &str, ignore_case: bool) -> String {
    let mut out = String::from(if ignore_case { r"(?si)\A(?:" } else { r"(?s)\A(?:" });
    let mut rest = java;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' => rest = push_escape(&mut out, rest),
            // Doubled inside a class, these are set operations here but not in Java.
            '~' => push_literal(&mut out, character),
            '-' if out.ends_with('-') => push_literal(&mut out, character),
            _ => out.push(character),
        }
    }
    out + r")\z"
}
