//! An HTTP request without its values. Any part of a path may be a name or a token, so only the program's own words stay.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::formats::v8::scripts::path_of;

const LONGEST_WORD: usize = 30;

pub struct Address<'a> {
    method: &'a str,
    host: &'a str,
    path: Vec<&'a str>,
}

impl<'a> Address<'a> {
    /// `GET host /path`. The host is empty if the rest is a whole URL.
    pub fn of(request: &'a str) -> Self {
        let (method, named_host, target) = request.splitn(3, ' ').collect_tuple().unwrap_or_default();
        let target = target.split(['?', '#', ' ']).next().unwrap_or_default();
        let (host, path) = match target.split_once("://").filter(|_| !target.starts_with('/')) {
            Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
            None => (named_host, target),
        };
        let host = host.rsplit('@').next().unwrap_or_default();
        let host = host.trim_end_matches(char::is_numeric).strip_suffix(':').unwrap_or(host);
        let path = path.split('/').filter(|part| !part.is_empty()).collect();
        Self { method, host: if host.contains(':') && !host.starts_with('[') { "?" } else { host }, path }
    }

    /// Requests from one place with one shape differ only in their values.
    pub fn shape(&self) -> (&'a str, usize) {
        (self.method, self.path.len())
    }
}

/// What requests of one shape have in common.
pub fn common<'a>(
    addresses: impl Iterator<Item = &'a Address<'a>> + Clone,
    mut is_written: impl FnMut(&str) -> bool,
) -> String {
    let Some(first) = addresses.clone().next() else { return String::new() };
    let host = addresses.clone().map(|it| it.host).all_equal_value().unwrap_or("?");
    let mut part = |at: usize| {
        let word = addresses.clone().map(|it| it.path[at]).all_equal_value().ok();
        word.filter(|word| is_word(word) && is_written(word)).unwrap_or("?")
    };
    format!("{} {host}/{}", first.method.to_uppercase(), (0..first.path.len()).map(&mut part).join("/"))
}

/// Even a token that is written in the source is no word.
fn is_word(part: &str) -> bool {
    part.len() <= LONGEST_WORD && regex::regex!(r"^([vV][0-9]+|[A-Za-z][a-z]+([-_.A-Z][a-z]+)*)$").is_match(part)
}

/// By file: the words that stand next to a slash.
#[derive(Default)]
pub struct Vocabulary<'a>(FxHashMap<&'a str, FxHashSet<String>>);

impl<'a> Vocabulary<'a> {
    pub fn has(&mut self, mut files: impl Iterator<Item = &'a str>, word: &str) -> bool {
        let read = |file: &str| {
            let text = crate::process::machine::start_of(path_of(file).as_ref(), 1 << 20).unwrap_or_default();
            let paths = text.split(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c)).filter(|it| it.contains('/'));
            paths.flat_map(|path| path.split('/')).map(str::to_owned).collect()
        };
        files.any(|file| self.0.entry(file).or_insert_with(|| read(file)).contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_of_the_source_that_never_vary_are_kept() {
        for (requests, expected) in [
            (&["GET  https://ann:pw@api.org:8443/v1/users/ann?key=abc#x"][..], "GET api.org/v1/users/?"),
            (&["get 127.0.0.1 /users/17/orders", "get 127.0.0.1 /users/18/orders"], "GET 127.0.0.1/users/?/orders"),
            (&["GET  http://h/users", "GET  http://h/orders"], "GET h/?"),
            (&["POST  https://h/hooks/T0KEN9xQ"], "POST h/?/?"),
            (&["GET h /users/ann@mail.org?to=http://x y"], "GET h/users/?"),
            (&["GET  https://h/users/ann@mail.org"], "GET h/users/?"),
            (&["GET  https://ann:p/w@h/users"], "GET ?/?/users"),
            (&["GET  http://a.org", "GET  http://b.org/"], "GET ?/"),
            (&[""], " /"),
        ] {
            let addresses = requests.iter().map(|it| Address::of(it)).collect_vec();
            let is_written = |word: &str| ["v1", "users", "orders", "T0KEN9xQ"].contains(&word);
            assert_eq!(common(addresses.iter(), is_written), expected);
        }
    }
}
