//! Values as text, in their one exact spelling. Hive's leniency towards other spellings is a SerDe's business.

mod datetime;
mod number;
mod printer;

pub use datetime::{parse_date, parse_timestamp, write_date, write_timestamp};
pub use number::{
    JavaFloat, Rescaled, parse_decimal, parse_float, parse_integer, power_of_ten, rescale, write_decimal, write_float,
    write_integer,
};
pub use printer::{Printer, json_lines, write_json_string};

/// A value as a message shows it: quoted, escaped, and cut if long.
pub fn quoted(value: &[u8]) -> String {
    const SHOWN: usize = 60;
    let mut text = String::from("\"");
    for chunk in value[..value.len().min(SHOWN)].utf8_chunks() {
        text.extend(chunk.valid().escape_debug());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text + if value.len() > SHOWN { "\"..." } else { "\"" }
}
