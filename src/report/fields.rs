//! A result's fields, each with the style that its type gave it.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_content::{Data, Value};
use serde_json::Number;

use crate::model::notice::Notice;
use crate::model::style::Style;

/// The name of a type's field, as in `name!(Row, place.file)`. A field that the type lacks fails to compile.
macro_rules! name {
    ($type:ty, $($part:ident).+) => {{
        let _ = std::mem::offset_of!($type, $($part).+);
        let [.., name] = [$(stringify!($part)),+];
        name.trim_start_matches("r#")
    }};
}

/// The same for several fields, as in `names!(Row: percent, place.file)`.
macro_rules! names {
    ($type:ty: $($($part:ident).+),+) => { Vec::from([$($crate::report::fields::name!($type, $($part).+)),+]) };
}

pub(crate) use {name, names};

#[derive(Clone, Debug, Default)]
pub struct Group(pub Vec<Field>);

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    /// Of a list, that of its items.
    pub style: Style,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Content {
    Flag(bool),
    Number(Number),
    Text(String),
    List(Vec<Content>),
    Group(Group),
}

/// `None` for a value that is absent. It is left out, as clients refuse a `null` where the schema has a type.
fn styled(value: Value<'_>) -> Option<(Style, Content)> {
    let group = |members: Vec<(String, Value<'_>)>| {
        let field = |(name, value)| styled(value).map(|(style, content)| Field { name, style, content });
        Content::Group(Group(members.into_iter().filter_map(field).collect()))
    };
    let content = match value {
        Value::Bool(holds) => Content::Flag(holds),
        Value::Number(number) => Content::Number(serde_json::json!(number).as_number()?.clone()),
        Value::String(text) => Content::Text(text.into()),
        Value::Enum(choice) => Content::Text(choice.variant.into()),
        Value::Option(inner) => return styled(*inner?),
        Value::Seq(items) | Value::Tuple(items) => {
            let (styles, items): (Vec<Style>, _) = items.into_iter().filter_map(styled).unzip();
            return Some((styles.first().copied().unwrap_or(Style::Plain), Content::List(items)));
        }
        Value::Map(members) => {
            let named = |(key, value)| if let Value::String(name) = key { Some((name.into(), value)) } else { None };
            group(members.into_iter().filter_map(named).collect())
        }
        Value::Struct(it) => match it.data {
            Data::NewType { value } => {
                let wrapper = Style::NAMED.iter().find(|(_, name)| *name == it.name);
                return styled(value).map(|(own, content)| (wrapper.map_or(own, |(style, _)| *style), content));
            }
            Data::Struct { fields } => {
                let style = if it.name == Notice::schema_name() { Style::Notices } else { Style::Plain };
                return Some((style, group(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())));
            }
            Data::Unit | Data::Tuple { .. } => return None,
        },
        Value::Unit | Value::Char(_) | Value::Bytes(_) => return None,
    };
    Some((Style::Plain, content))
}

impl Field {
    pub fn new(name: &str, value: impl Serialize) -> Option<Self> {
        let (style, content) = styled(serde_content::Serializer::new().human_readable().serialize(value).ok()?)?;
        Some(Self { name: name.into(), style, content })
    }

    pub fn is_blank(&self) -> bool {
        match &self.content {
            Content::Text(text) => text.is_empty(),
            Content::List(items) => items.is_empty(),
            _ => false,
        }
    }
}

impl Content {
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.as_f64() } else { None }
    }

    /// The groups in a list, or a group by itself.
    pub fn rows(&self) -> Vec<&Group> {
        match self {
            Self::Group(group) => vec![group],
            Self::List(items) => items.iter().flat_map(Self::rows).collect(),
            _ => Vec::new(),
        }
    }

    /// Has neither parts of its own nor several lines.
    pub fn is_inline(&self) -> bool {
        match self {
            Self::Text(text) => !text.trim_end().contains('\n'),
            other => other.rows().is_empty(),
        }
    }

    fn change_texts(&mut self, style: Style, change: &mut dyn FnMut(&mut String, Style)) {
        match self {
            Self::Text(text) => change(text, style),
            Self::List(items) => items.iter_mut().for_each(|item| item.change_texts(style, change)),
            Self::Group(group) => group.change_texts(change),
            Self::Flag(_) | Self::Number(_) => {}
        }
    }
}

impl Group {
    /// Of a struct or a map.
    pub fn of(value: impl Serialize) -> Self {
        if let Some(Content::Group(group)) = Field::new("", value).map(|it| it.content) {
            group
        } else {
            Self::default()
        }
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.0.extend(Field::new(name, value));
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Field> {
        Some(self.0.remove(self.0.iter().position(|field| field.name == name)?))
    }

    pub fn remove_all(&mut self, names: &[&str]) {
        self.0.retain(|field| !names.contains(&&*field.name));
    }

    pub fn get(&self, name: &str) -> Option<&Field> {
        self.0.iter().find(|field| field.name == name)
    }

    /// The fields of these names, in this order.
    pub fn pick(&self, names: &[&str]) -> Self {
        Self(names.iter().filter_map(|name| self.get(name)).cloned().collect())
    }

    pub fn in_style(&self, style: Style) -> Option<&Content> {
        self.0.iter().find(|field| field.style == style).map(|field| &field.content)
    }

    pub fn place(&self) -> Option<(&str, u32)> {
        let Content::Text(file) = self.in_style(Style::FileName)? else { return None };
        Some((file, self.in_style(Style::LineNumber)?.number()? as u32))
    }

    /// The fields that get a cell. A line is part of its file's.
    pub fn shown(&self) -> impl Iterator<Item = &Field> {
        self.0.iter().filter(|field| !(field.is_blank() || field.style == Style::LineNumber && self.place().is_some()))
    }

    pub fn change_texts(&mut self, change: &mut dyn FnMut(&mut String, Style)) {
        self.0.iter_mut().for_each(|field| field.content.change_texts(field.style, change));
    }
}

/// One field for each name that any of the rows shows.
pub fn columns<'a>(rows: &[&'a Group]) -> Vec<&'a Field> {
    let mut header: Vec<&Field> = Vec::new();
    for row in rows {
        // A field that earlier rows lacked goes after its neighbour in this one.
        let mut position = 0;
        for field in row.shown() {
            position = 1 + header.iter().position(|known| known.name == field.name).unwrap_or_else(|| {
                header.insert(position, field);
                position
            });
        }
    }
    header
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|field| (&field.name, field)))
    }
}

/// As its wrapper would, so that a group keeps its styles inside another.
impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Style::NAMED.iter().find(|(style, _)| *style == self.style) {
            Some((_, wrapper)) => serializer.serialize_newtype_struct(wrapper, &self.content),
            None => self.content.serialize(serializer),
        }
    }
}
