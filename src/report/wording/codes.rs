//! Codes, which are for programs, in words.

/// Those that do not read well once they are split into words.
const PHRASES: [(&str, &str); 25] = [
    ("ungated", "no estimate"),
    ("estimate_off", "estimate is off"),
    ("smoke_failed", "smoke test failed"),
    ("not_kept", "version not kept"),
    ("no_first_bad", "no commit found"),
    ("partial", "partial capture"),
    ("noisy", "noisy machine"),
    ("memory_bound", "waiting for memory"),
    ("branch_mispredict", "mispredicted branches"),
    ("vectorize", "a loop that could be vectorised"),
    ("superlinear", "cost that grows faster than the input"),
    ("small_io", "many small reads or writes"),
    ("blocking_io", "waiting for input or output"),
    ("n_plus_one", "one query or request for each item"),
    ("serial_awaits", "awaits that could overlap"),
    ("bottleneck_stage", "one slow stage of a pipeline"),
    ("imbalance", "work that is split unevenly"),
    ("regex", "a slow regular expression"),
    ("cpu_starved", "waiting for a CPU"),
    ("interpreter_bound", "time in the interpreter"),
    ("UninitValue", "use of an uninitialised value"),
    ("UninitCondition", "branch on an uninitialised value"),
    ("SyscallParam", "bad argument to a system call"),
    ("FishyValue", "impossible size"),
    ("FdNotClosed", "file left open"),
];

/// `lost samples` for `lost_samples`, and `invalid read` for `InvalidRead`.
pub fn words(code: &str) -> String {
    if let Some((_, phrase)) = PHRASES.iter().find(|(known, _)| *known == code) {
        return (*phrase).into();
    }
    let mut words = String::new();
    for letter in code.chars() {
        if letter.is_uppercase() && words.ends_with(char::is_alphanumeric) {
            words.push(' ');
        }
        words.extend(if letter == '_' { ' ' } else { letter }.to_lowercase());
    }
    words
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
