//! The items of a series of times, packed so that tens of millions fit in memory.

use std::fmt;

use prost::encoding::{decode_varint, encode_varint};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const FIELDS: usize = 6;
/// Stands before the eight bytes of a number that is not whole.
const VERBATIM: u64 = 0;

/// Each item is a byte that says which fields it has, and then each of those as a step from its last value.
/// It is saved as a plain list of [`Item`].
#[derive(Clone, Debug, Default)]
pub struct Items {
    bytes: Vec<u8>,
    len: usize,
    last: [i64; FIELDS],
    origin_ns: f64,
}

impl Items {
    pub fn push(&mut self, item: Item) {
        let fields = [
            item.ns,
            item.at_ns.map(|at| at + self.origin_ns),
            (item.count != 1).then_some(item.count.into()),
            item.row.map(f64::from),
            item.label.map(|id| id.0.into()),
            item.failure.map(|id| id.0.into()),
        ];
        self.bytes.push(fields.iter().rev().fold(0, |present, field| present << 1 | u8::from(field.is_some())));
        for (field, last) in fields.into_iter().zip(&mut self.last) {
            match field {
                Some(number) if number.abs() < 4e18 && number as i64 as f64 == number => {
                    let step = number as i64 - std::mem::replace(last, number as i64);
                    encode_varint((step << 1 ^ step >> 63) as u64 + 1, &mut self.bytes);
                }
                Some(number) => {
                    encode_varint(VERBATIM, &mut self.bytes);
                    self.bytes.extend(number.to_le_bytes());
                }
                None => {}
            }
        }
        self.len += 1;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Item> + Clone {
        let (mut bytes, mut last) = (&self.bytes[..], [0; FIELDS]);
        (0..self.len).map(move |_| {
            let present = bytes.split_off_first().map_or(0, |present| *present);
            let mut field = |at: usize| if present >> at & 1 == 1 { read(&mut bytes, &mut last[at]) } else { None };
            Item {
                ns: field(0),
                at_ns: field(1).map(|at| at - self.origin_ns),
                count: field(2).map_or(1, |count| count as u32),
                row: field(3).map(|row| row as u32),
                label: field(4).map(|id| TextId(id as u32)),
                failure: field(5).map(|id| TextId(id as u32)),
            }
        })
    }

    /// Makes every `at_ns` count from this one.
    pub fn start_at(&mut self, at_ns: f64) {
        self.origin_ns += at_ns;
    }
}

/// The next field, whose `last` whole value it updates.
#[inline(always)]
fn read(bytes: &mut &[u8], last: &mut i64) -> Option<f64> {
    let code = decode_varint(bytes).ok()?;
    if code == VERBATIM {
        return Some(f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?));
    }
    *last += ((code - 1) >> 1) as i64 ^ -(((code - 1) & 1) as i64);
    Some(*last as f64)
}

impl FromIterator<Item> for Items {
    fn from_iter<I: IntoIterator<Item = Item>>(all: I) -> Self {
        let mut items = Self::default();
        all.into_iter().for_each(|item| items.push(item));
        items
    }
}

impl Serialize for Items {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct List;
        impl<'de> Visitor<'de> for List {
            type Value = Items;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a list of items")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Items, A::Error> {
                std::iter::from_fn(|| list.next_element::<Item>().transpose()).collect()
            }
        }
        deserializer.deserialize_seq(List)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Item {
    /// Absent for a request that never ended, or an empty cell.
    pub ns: Option<f64>,
    /// Above 1, `ns` is the sum of this many times that could not be told apart.
    pub count: u32,
    /// Its line in the file, or its place in a list, from 1.
    pub row: Option<u32>,
    /// Since the start of the series.
    pub at_ns: Option<f64>,
    pub label: Option<TextId>,
    pub failure: Option<TextId>,
}

impl Default for Item {
    fn default() -> Self {
        Self { ns: None, count: 1, row: None, at_ns: None, label: None, failure: None }
    }
}

impl Item {
    pub fn mean_ns(&self) -> Option<f64> {
        self.ns.map(|ns| ns / f64::from(self.count.max(1)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TextId(pub(super) u32);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_exactly_and_are_saved_as_a_plain_list() {
        let numbers = [None, Some(0.0), Some(12.5e6), Some(0.1), Some(-3.9e18), Some(3.9e18), Some(1e300)];
        let item = |(ns, at_ns): (Option<f64>, Option<f64>)| {
            let id = at_ns.map(|at| at as u32);
            Item { ns, at_ns, count: ns.map_or(1, |ns| ns as u32), row: id, label: id.map(TextId), failure: None }
        };
        let plain: Vec<Item> = numbers.iter().flat_map(|&ns| numbers.map(|at| item((ns, at)))).collect();
        let saved = rmp_serde::to_vec(&plain).unwrap();
        assert_eq!(rmp_serde::to_vec(&rmp_serde::from_slice::<Items>(&saved).unwrap()).unwrap(), saved);
    }
}
