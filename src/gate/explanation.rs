//! Whether an explanation of a stop says anything. Any is accepted, and a thin one is marked.

use std::collections::BTreeSet;

use crate::model::notice::{Code, Notice};

/// Words that fit any stop, and so explain none.
const EMPTY_WORDS: &str = "a about actual actually ahead all alright an analysis and anyway are as at bad be because but \
    by bypass can continue correct did do does done error estimate estimated estimation expected explained explanation \
    fine for gate give go good guess guessed have here high i ignore in incorrect intended is it its just know let like \
    looks low me mis missed mistake move my na need needed no none normal not nothing now of off ok okay on override \
    please problem proceed really reason release resolve resolved result results right run see seems should show skip \
    so sorry sure test testing than thanks that the think this to too trust valid very want was we were whatever will \
    with wrong yes you";

pub fn check(explanation: &str) -> Option<Notice> {
    let lower = explanation.to_lowercase();
    // Scripts without spaces have about a word to each letter.
    let unspaced = lower.chars().filter(|&c| c.is_alphabetic() && c >= '\u{e00}').collect::<BTreeSet<_>>().len();
    let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1);
    let meaningful: BTreeSet<&str> = words.filter(|word| !EMPTY_WORDS.split(' ').any(|empty| empty == *word)).collect();
    (meaningful.len() < 2 && unspaced < 6).then(|| {
        Code::ThinExplanation.says(
            "The explanation names no cause, so nothing shows that the run did the work that was meant. Check that \
             before you trust the analysis, and next time say what the estimate missed.",
        )
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_text_without_a_cause_is_thin() {
        for text in ["ok", "...", "n/a", "It's fine, go ahead.", "My estimate was just wrong.", "asdf asdf asdf"] {
            assert!(super::check(text).is_some(), "{text}");
        }
        for text in
            ["Debug build.", "The argument is in milliseconds.", "The file has 40 rows.", "入力が想定より十倍大きい"]
        {
            assert!(super::check(text).is_none(), "{text}");
        }
    }
}
