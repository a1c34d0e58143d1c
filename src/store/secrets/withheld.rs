//! Takes the secrets out of a call's arguments, and notes where they were.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::known::{Secrets, joined, looks_secret};
use super::shapes::MASK;
use crate::model::notice::NextCall;

/// The arguments that hold the caller's own words, and not a path or a choice.
const FREE_TEXT: [&str; 11] = [
    "command",
    "build",
    "load",
    "ready_output",
    "prepare",
    "expect_output",
    "check",
    "inputs",
    "question",
    "setup",
    "flags",
];

/// A string of the saved arguments that is not what the caller gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Withheld {
    /// A JSON pointer.
    pub at: String,
    /// The variable whose value each mask stands for. Empty unless all do.
    pub variables: Vec<String>,
}

impl Withheld {
    pub fn argument(&self) -> &str {
        self.at.split('/').nth(1).unwrap_or_default()
    }
}

/// Each command or text in `value`: its strings with their pointers.
fn texts(value: &Value, at: &str) -> Vec<Vec<(String, String)>> {
    let inner = |(key, value): (String, &Value)| texts(value, &format!("{at}/{key}"));
    match value {
        Value::String(text) => vec![vec![(at.into(), text.clone())]],
        Value::Array(items) => {
            let all = items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).flat_map(inner);
            if items.iter().all(Value::is_string) { vec![all.flatten().collect()] } else { all.collect() }
        }
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (key.replace('~', "~0").replace('/', "~1"), value))
            .flat_map(inner)
            .collect(),
        _ => Vec::new(),
    }
}

fn free_texts(arguments: &Value) -> impl Iterator<Item = (Vec<String>, Vec<String>)> + use<> {
    let all = FREE_TEXT.iter().chain(&["env"]).flat_map(|name| texts(&arguments[name], &format!("/{name}")));
    all.collect::<Vec<_>>().into_iter().map(|words| words.into_iter().unzip())
}

impl Secrets {
    pub fn in_arguments(arguments: &Value) -> Self {
        let mut secrets = Self::of(&BTreeMap::deserialize(&arguments["env"]).unwrap_or_default());
        free_texts(arguments).for_each(|(_, words)| secrets.learn(&words));
        secrets
    }

    /// Drops the secret variables, and masks the secrets elsewhere.
    pub fn withhold(&self, arguments: &mut Value) -> Vec<Withheld> {
        if let Some(env) = arguments.get_mut("env").and_then(Value::as_object_mut) {
            env.retain(|name, value| !looks_secret(name, value.as_str().unwrap_or_default()));
        }
        let mut withheld = Vec::new();
        for (pointers, words) in free_texts(arguments) {
            for ((at, word), masked) in pointers.into_iter().zip(&words).zip(self.mask_words(&words)) {
                if let Some(saved) = arguments.pointer_mut(&at).filter(|_| masked != *word) {
                    let variables =
                        self.variables_in(word).filter(|names| self.fill(&masked, names).as_ref() == Some(word));
                    withheld.push(Withheld { at, variables: variables.unwrap_or_default() });
                    *saved = masked.into();
                }
            }
        }
        withheld
    }

    fn variables_in(&self, word: &str) -> Option<Vec<String>> {
        let text = joined(&[word.into()]);
        let variable =
            |value: &str| self.known.iter().filter(|it| it.value == value).find_map(|it| it.variable.clone());
        self.find(&text).into_iter().map(|range| variable(&text[range])).collect()
    }

    pub fn fill(&self, masked: &str, variables: &[String]) -> Option<String> {
        let (first, rest) = masked.split_once(MASK).filter(|_| masked.matches(MASK).count() == variables.len())?;
        variables.iter().zip(rest.split(MASK)).try_fold(first.to_owned(), |text, (name, after)| {
            Some(text + &self.known.iter().find(|known| known.variable.as_ref() == Some(name))?.value + after)
        })
    }
}

/// For a record that does not note its masks, in which any may be one.
pub fn guess(arguments: &Value) -> Vec<Withheld> {
    let words = free_texts(arguments).flat_map(|(pointers, words)| pointers.into_iter().zip(words));
    words.filter(|(_, word)| word.contains(MASK)).map(|(at, _)| Withheld { at, variables: Vec::new() }).collect()
}

/// A suggested call must work as written, so an argument with a secret is left for the caller to add.
pub fn leave_to_caller(call: &mut NextCall) {
    let has_secret = |words: &[String]| {
        words.iter().any(|word| word.contains(MASK)) || Secrets::default().mask_words(words) != words
    };
    for (pointers, _) in free_texts(&call.arguments).filter(|(_, words)| has_secret(words)) {
        let path: Vec<&str> = pointers[0].split('/').skip(1).take(2).collect();
        let (holder, name, need) = match path[..] {
            ["env", name] => (call.arguments.get_mut("env"), name, format!("env.{name}")),
            _ => (Some(&mut call.arguments), path[0], path[0].to_owned()),
        };
        holder.and_then(Value::as_object_mut).map(|members| members.shift_remove(name));
        if !call.needs.contains(&need) && need != "question" {
            call.needs.push(need);
        }
    }
}
