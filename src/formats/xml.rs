//! XML that may end anywhere, an element at a time.

use std::io::{BufRead, Cursor, Read};

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesStart, Event};

use super::limits::HEAD_BYTES;

/// Real documents nest eight deep, and have a dozen attributes at most.
const DEEPEST: usize = 32;
const MOST_ATTRIBUTES: usize = 32;
/// The name of the empty element that marks the end of a document.
pub const END: &str = "";

pub struct Dialect {
    pub roots: &'static [&'static str],
    /// Its writer may leave a `&` bare, or tags unmatched.
    pub is_sloppy: bool,
}

pub const XCTRACE: Dialect = Dialect { roots: &["trace-query-result", "trace-toc"], is_sloppy: false };

pub struct Element<T> {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<T>,
}

impl<T> Element<T> {
    fn new(start: &BytesStart<'_>) -> Self {
        let pair = |it: Attribute<'_>| (it.key.0.into(), unescape(&it.value).as_deref().unwrap_or(&it.value).into());
        let attributes =
            start.attributes().with_checks(false).map_while(Result::ok).take(MOST_ATTRIBUTES).map(pair).collect();
        Self { name: start.name().0.into(), attributes, text: String::new(), children: Vec::new() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

/// Hands each element within a root to `close` as it ends, with whether it lies directly in the root. What that returns
/// joins the children of its parent. Reading stops at the first damage.
pub fn read<T>(mut input: impl BufRead, dialect: &Dialect, mut close: impl FnMut(Element<T>, bool) -> Option<T>) {
    let (mut start, mut open, mut buffer) = (Vec::new(), Vec::<Element<T>>::new(), Vec::new());
    _ = input.by_ref().take(HEAD_BYTES).read_to_end(&mut start);
    // A `<` in what a program printed above the document would pass for an element.
    let roots = dialect.roots.iter().filter_map(|name| memchr::memmem::find(&start, format!("<{name}").as_bytes()));
    start.drain(..roots.min().unwrap_or(0));
    let mut reader = quick_xml::Reader::from_reader(Cursor::new(start).chain(input));
    let config = reader.config_mut();
    config.expand_empty_elements = true;
    config.check_end_names = !dialect.is_sloppy;
    (config.allow_unmatched_ends, config.allow_dangling_amp) = (dialect.is_sloppy, dialect.is_sloppy);
    loop {
        buffer.clear();
        let has_room = open.len() < DEEPEST;
        match (reader.read_event_into(&mut buffer), open.last_mut()) {
            (Ok(Event::Start(start)), _) if dialect.roots.contains(&start.name().0) => {}
            (Ok(Event::Start(start)), _) if has_room => open.push(Element::new(&start)),
            (Ok(Event::End(_)), _) => {
                let element = open.pop().unwrap_or_else(|| Element::new(&BytesStart::new(END)));
                let kept = close(element, open.is_empty());
                open.last_mut().zip(kept).into_iter().for_each(|(parent, kept)| parent.children.push(kept));
            }
            (Ok(Event::Text(text)), Some(element)) => element.text += &text,
            (Ok(Event::CData(text)), Some(element)) => element.text += &text,
            // An entity arrives apart from the text around it, in the middle of a C++ name.
            (Ok(Event::GeneralRef(name)), Some(element)) => {
                element.text += resolve_predefined_entity(&name).unwrap_or("?");
            }
            (Ok(Event::Eof | Event::Start(_)) | Err(_), _) => return,
            _ => {}
        }
    }
}
