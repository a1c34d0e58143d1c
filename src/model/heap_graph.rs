//! All objects of a heap, and their references. The first object is the root.

use std::ops::Range;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum ObjectKind {
    Object,
    Function,
    /// Its name is its value, and so is not kept.
    Value(&'static str),
    /// A part of another object, or the runtime's own.
    Internal,
    /// A group of roots.
    Root,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum ReferenceKind {
    Item,
    /// Its name is a word of the program's.
    Variable,
    /// Its name may be a key of the user's data.
    Property,
    Internal,
    Weak,
}

#[derive(Default)]
pub struct HeapGraph {
    /// These four are by object. Names are indexes of `texts`.
    pub kinds: Vec<ObjectKind>,
    pub names: Vec<u32>,
    pub sizes: Vec<u32>,
    /// Where each one's references end.
    pub ends: Vec<u32>,
    /// These three are by reference.
    pub reference_kinds: Vec<ReferenceKind>,
    pub reference_names: Vec<u32>,
    pub targets: Vec<u32>,
    pub texts: FxHashMap<u32, Box<str>>,
    /// By object: its file if that is given, and its line.
    pub places: FxHashMap<u32, (Option<u32>, u32)>,
}

impl HeapGraph {
    pub fn references(&self, object: u32) -> Range<usize> {
        object.checked_sub(1).map_or(0, |before| self.ends[before as usize] as usize)
            ..self.ends[object as usize] as usize
    }

    pub fn text(&self, index: u32) -> &str {
        self.texts.get(&index).map_or("", |it| it)
    }

    pub fn name(&self, object: u32) -> &str {
        match self.kinds[object as usize] {
            ObjectKind::Value(kind) => kind,
            _ => self.text(self.names[object as usize]),
        }
    }

    /// Empty for an item.
    pub fn reference_name(&self, reference: usize) -> &str {
        if self.reference_kinds[reference] == ReferenceKind::Item {
            ""
        } else {
            self.text(self.reference_names[reference])
        }
    }

    /// The target of the first reference whose name starts so.
    pub fn follow(&self, object: u32, name: &str) -> Option<u32> {
        let is_it = |it: &usize| {
            self.reference_kinds[*it] == ReferenceKind::Internal && self.reference_name(*it).starts_with(name)
        };
        self.references(object).find(is_it).map(|it| self.targets[it])
    }
}
