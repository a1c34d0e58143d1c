//! Streams a profile in JSON, so that its text is never held.

use std::io::{self, BufReader, Read};
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::error::Category;

use super::{limits, text};
use crate::error::{Error, IoContext, Result};

/// V8's tree takes two levels for each frame.
const DEEPEST: i32 = 600;
const OVER_THE_LIMIT: &str = "over fermiscope's limit";

/// `what` names the format, as in "speedscope file".
pub fn read<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    parse(path, what, text::open(path)?)
}

pub fn parse<T: DeserializeOwned>(path: &Path, what: &str, input: impl Read) -> Result<T> {
    let input = Bounded { input, length: 0, depth: 0, is_in_string: false, is_escaped: false };
    let mut reader = serde_json::Deserializer::from_reader(BufReader::new(input));
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).or_else(|error| {
        let problem = match error.classify() {
            Category::Io => return Err(io::Error::from(error)).doing("read", path),
            Category::Data if error.to_string().contains(OVER_THE_LIMIT) => format!("{error}. Record a shorter run."),
            Category::Data => {
                format!("this {what} has a layout that fermiscope does not read ({error}). Save it in another format.")
            }
            Category::Eof => format!("this {what} is cut short. Save it again."),
            Category::Syntax => format!("this {what} is damaged ({error}). Save it again."),
        };
        Err(Error::format(path, problem))
    })
}

/// Fails before a parser that recurses could run out of stack.
struct Bounded<R> {
    input: R,
    length: u64,
    depth: i32,
    is_in_string: bool,
    is_escaped: bool,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.length += count as u64;
        if self.length > limits::LARGEST_WHOLE {
            return Err(limits::exceeded("it is a JSON file of more than 1 GiB"));
        }
        for &byte in &buffer[..count] {
            self.is_in_string ^= byte == b'"' && !self.is_escaped;
            self.is_escaped = byte == b'\\' && !self.is_escaped;
            let step = i32::from(matches!(byte, b'[' | b'{')) - i32::from(matches!(byte, b']' | b'}'));
            self.depth += i32::from(!self.is_in_string) * step;
            if self.depth.abs() > DEEPEST {
                return Err(limits::exceeded("its JSON is nested more than 600 deep"));
            }
        }
        Ok(count)
    }
}

/// What is made of a list, an item at a time.
pub trait Gathers: Default {
    type Item: DeserializeOwned;
    fn take(&mut self, item: Self::Item) -> std::result::Result<(), TooMany>;
}

/// With the limit that was passed.
pub struct TooMany(usize);

pub fn within(count: usize, most: usize) -> std::result::Result<(), TooMany> {
    if count <= most { Ok(()) } else { Err(TooMany(most)) }
}

/// For `deserialize_with`.
pub fn gather<'de, D: Deserializer<'de>, G: Gathers>(deserializer: D) -> std::result::Result<G, D::Error> {
    deserializer.deserialize_seq(Each(PhantomData))
}

pub struct Each<G>(pub PhantomData<G>);

impl<'de, G: Gathers> Visitor<'de> for Each<G> {
    type Value = G;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<G, A::Error> {
        let mut gathered = G::default();
        while let Some(item) = items.next_element()? {
            gathered.take(item).map_err(|TooMany(most)| {
                serde::de::Error::custom(format!("it has more than {most} samples or frames, {OVER_THE_LIMIT},"))
            })?;
        }
        Ok(gathered)
    }
}

/// A list that cannot fill the memory.
pub struct AtMost<T, const MOST: usize>(pub Vec<T>);

pub type PerSample<T> = AtMost<T, { limits::MOST_JSON_SAMPLES }>;
pub type PerFrame<T> = AtMost<T, { limits::MOST_JSON_FRAMES }>;

impl<T, const MOST: usize> Default for AtMost<T, MOST> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: DeserializeOwned, const MOST: usize> Gathers for AtMost<T, MOST> {
    type Item = T;

    fn take(&mut self, item: T) -> std::result::Result<(), TooMany> {
        within(self.0.len() + 1, MOST).map(|()| self.0.push(item))
    }
}

impl<'de, T: DeserializeOwned, const MOST: usize> Deserialize<'de> for AtMost<T, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        gather(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_broken_file_is_called_damaged() {
        let problem = |text: &str| {
            let read = parse::<AtMost<u8, 2>>(Path::new("FILE"), "list", text.as_bytes());
            read.map_or_else(|error| error.to_string(), |list| format!("{:?}", list.0))
        };
        insta::assert_snapshot!(
            ["[1,2]", "[1,", "[1;", "[\"a\"]", "[1,2,3]", &"[".repeat(601)].map(problem).join("\n")
        );
    }
}
