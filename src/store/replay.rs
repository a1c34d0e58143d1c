//! Puts the secrets back into a saved run's spec. This is the only way from a record to a command, and leaves no mask.

use serde_json::Value;

use super::record::Record;
use super::secrets::withheld::{self, Withheld};
use super::secrets::{MASK, Secrets};
use crate::error::{Error, Result};
use crate::spec::{Spec, Written};

/// The masks in the arguments that are run again.
fn of(record: &Record) -> Vec<Withheld> {
    let mut all = record.withheld.clone().unwrap_or_else(|| withheld::guess(&record.call.arguments));
    all.retain(|withheld| {
        ["command", "build", "load", "ready_output", "prepare", "expect_output", "env"].contains(&withheld.argument())
    });
    all
}

/// What a call must add for the run's command to be run again.
pub fn needs(record: &Record) -> Vec<String> {
    let variables = record.command.iter().flat_map(|command| &command.secret_env).map(|name| format!("env.{name}"));
    let in_words = of(record).into_iter().filter(|withheld| withheld.variables.is_empty());
    let mut needs: Vec<String> = variables.chain(in_words.map(|withheld| withheld.argument().into())).collect();
    needs.dedup();
    needs
}

/// The run's spec as it was given. The secrets come from `given`, a new call, the server's environment and `in_files`.
pub fn restore(record: &Record, given: &Spec, in_files: &Secrets) -> Result<Spec> {
    let given = &given.write().arguments;
    let (mut restored, mut secrets, mut given_masked) =
        (record.call.arguments.clone(), Secrets::in_arguments(given), given.clone());
    secrets.merge(in_files.clone());
    let in_given = secrets.withhold(&mut given_masked);
    let lacks = |name: &str| {
        let problem = format!("the baseline had the secret {name}, which was not saved. Give it again in `env`.");
        Error::argument("env", problem)
    };
    for name in record.command.iter().flat_map(|command| &command.secret_env) {
        let value = given["env"][name].as_str().map(str::to_owned).or_else(|| std::env::var(name).ok());
        restored["env"][name] = value.ok_or_else(|| lacks(name))?.into();
    }
    for withheld in of(record) {
        let Some(saved) = restored.pointer_mut(&withheld.at) else { continue };
        let shown = saved.as_str().unwrap_or_default();
        let reads_the_same = |other: &&Withheld| {
            other.argument() == withheld.argument()
                && given_masked.pointer(&other.at) == Some(&*saved)
                && (other.at == withheld.at || shown != MASK)
        };
        let retyped = in_given.iter().filter(reads_the_same).min_by_key(|other| other.at != withheld.at);
        let real = secrets.fill(shown, &withheld.variables).map(Value::from);
        *saved = real.or_else(|| given.pointer(&retyped?.at).cloned()).ok_or_else(|| match &withheld.variables[..] {
            [name, ..] => lacks(name),
            [] => {
                let field = withheld.argument();
                let problem = format!(
                    "the baseline's `{field}` had a secret in {shown:?}, which was not saved. Give `{field}` again, \
                     with the real value in the same word."
                );
                Error::argument(field, problem)
            }
        })?;
    }
    Spec::read(&Written { arguments: restored, ..record.call.clone() }).map_err(Error::internal)
}
