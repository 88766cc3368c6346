//! Turns a client's errors into ours. They quote URLs and responses, either of which can hold a secret.

use std::io;

use hformat_core::{Error, ErrorKind, store::without_secrets};
use object_store::client::HttpError;

use crate::settings::Settings;

/// Shorter values, such as `true`, are not worth hiding.
const SHORTEST_SECRET: usize = 8;

pub struct Failures {
    secrets: Vec<String>,
    remedy: String,
}

fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    text.split_once(&format!("<{tag}>"))?.1.split(['<', '\n']).next()
}

impl Failures {
    pub fn new(settings: Option<&Settings>) -> Self {
        let is_secret = |name: &str| {
            ["key", "secret", "token", "password"].iter().any(|word| name.contains(word)) && !name.ends_with("_file")
        };
        let values = settings.iter().flat_map(|it| &it.values);
        let secrets = values.filter(|(name, value)| is_secret(name) && value.len() >= SHORTEST_SECRET);
        let place = settings.map_or("client's settings".to_owned(), |it| format!("{}* variables", it.service.prefix()));
        Self {
            secrets: secrets.map(|(_, value)| value.clone()).collect(),
            remedy: format!("check the URL and the {place}"),
        }
    }

    fn harmless(&self, text: &str) -> String {
        // Beside these two, a response may repeat the request's token and what was signed.
        let mut text = match (text.split_once('<'), element(text, "Code")) {
            (Some((start, _)), Some(code)) => {
                format!("{start}{code}: {}", element(text, "Message").unwrap_or_default())
            }
            _ => text.to_owned(),
        };
        self.secrets.iter().for_each(|secret| text = text.replace(secret, "***"));
        let word = |word: &str| match word.find("http").filter(|_| word.contains("://")) {
            Some(at) => [&word[..at], &without_secrets(word[at..].split('?').next().unwrap_or_default())].concat(),
            None => word.to_owned(),
        };
        text.split_whitespace().map(word).collect::<Vec<_>>().join(" ").trim_end_matches('.').to_owned()
    }

    pub fn explain(&self, error: object_store::Error) -> Error {
        use object_store::Error::*;
        let mut text = error.to_string();
        // Such as "connection refused", which only the innermost error says.
        let causes = || std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
        if let Some(innermost) = causes().last().map(ToString::to_string).filter(|cause| !text.contains(cause)) {
            text = format!("{text}: {innermost}");
        }
        let kind = match error {
            _ if causes().any(|cause| cause.is::<HttpError>()) => io::ErrorKind::ConnectionAborted,
            NotFound { .. } => io::ErrorKind::NotFound,
            PermissionDenied { .. } | Unauthenticated { .. } => io::ErrorKind::PermissionDenied,
            // A failed listing has its status only as text.
            _ if text.contains("status code: 403") => io::ErrorKind::PermissionDenied,
            _ if text.contains("status code: 404") => io::ErrorKind::NotFound,
            _ => io::ErrorKind::Other,
        };
        Error::new(ErrorKind::Io(kind), self.harmless(&text)).with_remedy(&self.remedy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_survives() {
        let failures = Failures { secrets: vec!["hunter2hunter2".into()], remedy: String::new() };
        for (text, shown) in [
            ("GET https://a/b?sv=1&sig=xyz in 1s", "GET https://a/b in 1s"),
            ("for url (http://me:pass@proxy/b)", "for url (http://***@proxy/b)"),
            ("bad key hunter2hunter2", "bad key ***"),
            (
                "400: <?xml?><Error><Code>ExpiredToken</Code><Message>Too old.</Message><Token-0>abc</Token-0></Error>",
                "400: ExpiredToken: Too old",
            ),
        ] {
            assert_eq!(failures.harmless(text), shown);
        }
    }
}
