//! `go run` and `go test`, made to hand over the program that they would delete.

use std::path::Path;

use super::site::Site;
use crate::process::intercept;
use crate::process::own::own_path;
use crate::process::plan::Launch;

/// With these `go` does more than start the program, or starts none.
const OWN_WORK: [&str; 9] = ["exec", "c", "o", "n", "json", "fuzz", "list", "trace", "outputdir"];

pub fn starts_programs(launch: &Launch) -> bool {
    let [go, subcommand, words @ ..] = &launch.argv[..] else { return false };
    let is_run = subcommand == "run";
    // After the package, the words of `go run` are the program's.
    let own = words.iter().take_while(|word| !is_run || !(word.starts_with('.') || word.ends_with(".go")));
    let mut flags =
        own.filter(|word| word.starts_with('-')).filter_map(|it| it.trim_start_matches('-').split('=').next());
    Path::new(go).ends_with("go")
        && (is_run || subcommand == "test")
        && !flags.any(|flag| OWN_WORK.contains(&flag) || flag.starts_with("cover") || flag.ends_with("profile"))
}

pub fn intercepted(launch: &Launch, notes: &Path, site: &Site) -> Launch {
    let (mut go, copies) = (launch.clone(), site.folder.join("go"));
    let own = own_path();
    let words = [&own.to_string_lossy(), intercept::SUBCOMMAND, &notes.to_string_lossy(), &copies.to_string_lossy()];
    // Go splits this at spaces outside quotes, and knows no escapes.
    let quoted = words.map(|word| if word.contains('\'') { format!("\"{word}\"") } else { format!("'{word}'") });
    // Go wants `-C` before any other flag.
    let at = match go.argv.get(2).map(|word| word.split_once('=').map_or((&**word, 4), |(flag, _)| (flag, 3))) {
        Some(("-C", after)) => after.min(go.argv.len()),
        _ => 2,
    };
    go.argv.insert(at, format!("-exec={}", quoted.join(" ")));
    go
}
