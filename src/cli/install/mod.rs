//! `fermiscope install`: registers the server and copies the skills for a client.

mod clients;
mod settings;

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use crate::error::{Error, IoContext, Result};
use crate::process::own::own_path;
use crate::skills::{self, Skill};
use crate::store::Store;
use crate::store::files::sha256;

/// In each installed skill: the digests of what we wrote, so that an update can tell that from the user's edits.
const RECEIPT: &str = ".fermiscope";

pub fn subcommand() -> Command {
    Command::new("install")
        .about("Register the server and the skills with a client. Its other settings stay as they are")
        .arg(Arg::new("client").value_name("CLIENT").required(true).value_parser(clients::NAMES))
        .arg(
            Arg::new("scope")
                .long("scope")
                .value_parser(["project", "user"])
                .default_value("project")
                .help("For this project, or for all of yours"),
        )
        .arg(Arg::new("dry-run").long("dry-run").action(ArgAction::SetTrue).help("Only list what would change"))
}

pub fn run(store: &Store, matches: &ArgMatches) -> Result<Value> {
    let word = |name: &str| matches.get_one::<String>(name).map_or("", String::as_str);
    let no_home = || Error::unavailable("There is no home folder.", "Set HOME.");
    let home = std::env::home_dir();
    let client = clients::locate(word("client"), &store.project, home.as_deref(), word("scope") == "user");
    let client = client.ok_or_else(no_home)?;
    let command = lasting_command(client.has_shell_path)?;

    let edit =
        if client.settings.extension().is_some_and(|it| it == "toml") { settings::in_toml } else { settings::in_json };
    let edited = edit(&read(&client.settings)?.unwrap_or_default(), &client, &command).map_err(|problem| {
        Error::format(&client.settings, format!("{problem}. Mend that and try again; nothing was changed."))
    })?;
    let (mut wanted, mut kept) = (vec![(client.settings.clone(), edited)], Vec::new());
    for skill in skills::all() {
        match files_of(&skill, &client.skills)? {
            Some(files) => wanted.extend(files),
            None => kept.push(store.show(client.skills.join(skill.name))),
        }
    }
    let mut changed = Vec::new();
    for (path, text) in wanted {
        if read(&path)?.as_ref() != Some(&text) {
            if !matches.get_flag("dry-run") {
                replace(&path, &text).doing("write", &path)?;
            }
            changed.extend((!path.ends_with(RECEIPT)).then(|| json!({"file": store.show(&path)})));
        }
    }
    let mut summary = match (changed.len(), matches.get_flag("dry-run")) {
        (0, _) => "Already installed: nothing to change.".into(),
        (count, true) => format!("Would write {count} file(s). Nothing was changed."),
        (count, false) => format!("Wrote {count} file(s). {}", client.next_step),
    };
    if !kept.is_empty() {
        summary += " The skills in `kept` are your own or have your edits: delete one to get ours.";
    }
    Ok(
        json!({"summary": summary, "command": format!("{command} {}", client.arguments.join(" ")), "changed": changed, "kept": kept}),
    )
}

/// How a client can start this program, now and later.
fn lasting_command(has_shell_path: bool) -> Result<String> {
    let environment =
        |program: &Path| Some(program.parent()?.parent()?.to_owned()).filter(|it| it.join("pyvenv.cfg").exists());
    let is_cached = |folder: PathBuf| folder.ancestors().skip(1).take(2).any(|it| it.join("CACHEDIR.TAG").exists());
    if environment(&own_path()).is_some_and(is_cached) {
        return Err(Error::unavailable(
            "This copy runs from the cache of `uvx` or `pipx run`, so a client could not find it later.",
            "Install it with `uv tool install` or `pipx install`, and run this again.",
        ));
    }
    // A virtual environment is on PATH only while it is active.
    let found = which::which("fermiscope").ok().filter(|found| has_shell_path && environment(found).is_none());
    let is_on_path = found.is_some_and(|found| found.canonicalize().is_ok_and(|it| it == own_path()));
    Ok(if is_on_path { "fermiscope".into() } else { own_path().to_string_lossy().into_owned() })
}

/// `None` if the user has a skill of that name which we did not write, or has edited ours.
fn files_of(skill: &Skill, folder: &Path) -> Result<Option<Vec<(PathBuf, String)>>> {
    let receipt = folder.join(skill.name).join(RECEIPT);
    let written = read(&receipt)?.unwrap_or_default();
    for (path, text) in &skill.files {
        if read(&folder.join(path))?.is_some_and(|there| there != *text && !written.contains(&sha256(there.as_bytes())))
        {
            return Ok(None);
        }
    }
    let digests = skill.files.iter().map(|(_, text)| sha256(text.as_bytes()) + "\n").collect();
    let files = skill.files.iter().map(|(path, text)| (folder.join(path), (*text).to_owned()));
    Ok(Some(files.chain([(receipt, digests)]).collect()))
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).doing("read", path),
    }
}

/// Atomically, through a link, and with the permissions that the file had: settings can hold keys.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(earlier) = path.metadata() {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
