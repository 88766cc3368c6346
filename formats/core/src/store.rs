//! Files that are named by URLs: what jobs need from an object store or HDFS.

use std::{borrow::Cow, sync::Arc, time::SystemTime};

use crate::{Bytes, Result, Sink, Source};

/// A file in a store, as it was when it was listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    /// Its length in bytes.
    pub size: u64,
    /// When it was written.
    pub modified: SystemTime,
    /// A number that changes when it is replaced.
    pub version: u64,
}

/// One bucket, container or cluster. Each method takes whole URLs, with nothing escaped, and blocks until it is done.
pub trait Store: Send + Sync {
    /// The file, if there is one.
    fn head(&self, url: &str) -> Result<Option<Object>>;

    /// Whether any file lies below it, at any depth.
    fn is_folder(&self, url: &str) -> Result<bool>;

    /// The names of a folder's files, and with `None` of its folders. One that does not exist is empty.
    fn list(&self, url: &str) -> Result<Vec<(String, Option<Object>)>>;

    /// Starts to fetch what readers ask for first, and does not wait. Reads fail once the file has been replaced.
    fn open(&self, url: &str, object: Object) -> Result<Arc<dyn Source>>;

    /// All of a small file, if there is one.
    fn get(&self, url: &str) -> Result<Option<Bytes>>;

    /// Writes a small file in one step. Unless it may `replace`, it gives `false` if the name is taken.
    fn put(&self, url: &str, bytes: Vec<u8>, replace: bool) -> Result<bool>;

    /// Starts a file that nobody sees yet. A store that needs a hidden name for it takes one in the folder `near`.
    fn create(&self, url: &str, near: &str) -> Result<(Sink, Box<dyn Upload>)>;

    /// The same with the bytes of another of its files, which may be gone afterwards.
    fn adopt(&self, from: &str, object: Object, url: &str) -> Result<Box<dyn Upload>>;

    /// Removes a file, if there is one.
    fn delete(&self, url: &str) -> Result<()>;
}

/// A file on its way to a store. Dropping it removes what was sent, unless it was published.
pub trait Upload: Send {
    /// Waits until the store has every byte that the sink took, and gives their number.
    fn finish(&mut self) -> Result<u64>;

    /// Makes the whole file appear under its name, in place of any other.
    fn publish(self: Box<Self>) -> Result<()>;
}

/// The scheme of a URL, and what follows `://`.
pub fn split_url(text: &str) -> Option<(&str, &str)> {
    let is_scheme = |it: &str| it.len() > 1 && it.bytes().all(|byte| byte.is_ascii_alphanumeric());
    text.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
}

/// A URL without the password or signature in it. It is borrowed if it has none, or is no URL.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = split_url(text) else { return text.into() };
    // A secret key may hold slashes, so it can seem to end the host's name early.
    let after_colon = rest.split('/').next().and_then(|host| host.rsplit(']').next()?.split_once(':'));
    let has_password = after_colon.is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let is_signed = |query: &str| {
        let is_secret = |key: &str| ["sig", "signature", "token"].iter().any(|end| key.to_lowercase().ends_with(end));
        query.split('&').filter_map(|pair| pair.split_once('=')).any(|(key, _)| is_secret(key))
    };
    let (rest, query) = match rest.split_once('?') {
        Some((rest, query)) if is_signed(query) => (rest, "?***"),
        _ => (rest, ""),
    };
    match rest.rsplit_once('@') {
        Some((_, place)) if has_password => format!("{scheme}://***@{place}{query}").into(),
        None if has_password => format!("{scheme}://***").into(),
        _ if query.is_empty() => text.into(),
        _ => format!("{scheme}://{rest}{query}").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_and_signatures_are_hidden_and_nothing_else() {
        for (url, shown) in [
            ("s3a://KEY:se/cr+et@bucket/t", "s3a://***@bucket/t"),
            ("s3a://KEY:secret", "s3a://***"),
            ("abfs://c@a.dfs.core.windows.net/t?sv=1&sig=abc", "abfs://c@a.dfs.core.windows.net/t?***"),
            ("https://host/t?X-Amz-Signature=abc", "https://host/t?***"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
        for plain in
            ["hdfs://host:8020/a@b", "hdfs://[::1]:8020/t", "s3://bucket/why?/at=1:2", "a:b@c", "/x/s3://a:b@c"]
        {
            assert!(matches!(without_secrets(plain), Cow::Borrowed(_)), "{plain}");
        }
    }
}
