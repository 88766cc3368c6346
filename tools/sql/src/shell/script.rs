//! Divides a script into statements.

use hformat_table::Scanner;

/// The number of a statement's first line, and its text.
type Statement<'a> = (usize, &'a str);

/// The statements that a semicolon ends, and the rest if there is any.
pub(super) fn split(script: &str) -> (Vec<Statement<'_>>, Option<Statement<'_>>) {
    let script = script.trim_start_matches('\u{FEFF}');
    let (mut scanner, mut found, mut line, mut counted) = (Scanner::new(script), Vec::new(), 1, script);
    while scanner.peek().is_some() {
        let start = scanner.rest();
        line += counted[..counted.len() - start.len()].matches('\n').count();
        counted = start;
        // A setting's value is not SQL: it may hold `--`, or one quote.
        if { scanner }.keywords("SET") {
            scanner.advance(start.find(';').unwrap_or(start.len()));
        }
        let mut end = scanner.rest();
        while let Some(next) = scanner.peek().filter(|&next| next != ';') {
            let passed = match next {
                '\'' | '"' => scanner.string().is_ok(),
                '`' => scanner.name().is_ok(),
                _ => !scanner.rest().starts_with("/*") && scanner.take(next),
            };
            if !passed {
                return (found, Some((line, start)));
            }
            end = scanner.rest();
        }
        let statement = (line, start[..start.len() - end.len()].trim_end());
        if !scanner.take(';') {
            return (found, Some(statement));
        }
        found.extend((!statement.1.is_empty()).then_some(statement));
    }
    (found, None)
}

/// A script's statements, each with the number of its first line. The last needs no semicolon.
pub fn statements(script: &str) -> Vec<(usize, &str)> {
    let (ended, rest) = split(script);
    ended.into_iter().chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_semicolon_outside_quotes_and_comments_ends_a_statement() {
        let script =
            "\u{FEFF}-- a; b\r\nSELECT ';', \"\\\";\", `;` /* ; */ FROM t -- it's;\n;;\nset k=it's --x;\nUSE d";
        let wanted = [(2, "SELECT ';', \"\\\";\", `;` /* ; */ FROM t"), (4, "set k=it's --x"), (5, "USE d")];
        assert_eq!(statements(script), wanted);
        assert_eq!(split("USE d; SELECT 'a;"), (vec![(1, "USE d")], Some((1, "SELECT 'a;"))));
        assert_eq!(split("USE d /* a;"), (vec![], Some((1, "USE d /* a;"))));
    }
}
