//! A checked command, or the running process that stands in its place.

use std::collections::BTreeMap;
use std::path::Path;

use super::program::{find_load, find_program, find_stdin};
use crate::error::{Error, Result};
use crate::gate::Observation;
use crate::gate::workload_checks::{self, Expectation};
use crate::model::execution::Execution;
use crate::model::ownership::{LAUNCHERS, SHELLS, is_interpreter};
use crate::model::units::clip;
use crate::process::plan::{Launch, Load, Plan};
use crate::process::running;
use crate::runtimes::expected::interpreter_line;
use crate::spec::refuse_any;
use crate::spec::shared::RunArguments;
use crate::store::record::CommandRecord;
use crate::store::secrets::{Secrets, looks_secret};
use crate::store::{Store, files};

const DEFAULT_TIMEOUT_S: f64 = 600.0;
/// The name of a shell of our own that runs several test programs. The user has no wrapper to do without.
pub const SEQUENCE: &str = "test-programs";

#[derive(Clone, Default)]
pub struct Workload {
    pub launch: Launch,
    pub duration_s: Option<f64>,
    pub expectation: Expectation,
    /// The running process to attach to. `launch` then says how it was started.
    pub pid: Option<u32>,
    pub load: Option<Load>,
    pub secrets: Secrets,
    /// Still to be run. Until then the program need not exist.
    pub build: Option<Vec<String>>,
    /// We have built the program.
    pub is_built: bool,
}

impl Workload {
    pub fn attached(store: &Store, pid: u32, arguments: &RunArguments) -> Result<Self> {
        let for_commands = [
            ("build", arguments.build.is_some()),
            ("cwd", arguments.cwd.is_some() && arguments.load.command.is_none()),
            ("env", !arguments.env.is_empty() && arguments.load.command.is_none()),
            ("ready_output", arguments.load.ready_output.is_some()),
            ("stdin_file", arguments.stdin_file.is_some()),
            ("expect_exit", arguments.expect_exit.is_some()),
            ("expect_output", arguments.expect_output.is_some()),
        ];
        refuse_any(&for_commands, "it cannot apply to a process that is already running. Leave it out.")?;
        let cwd = store.resolve(arguments.cwd.as_deref().unwrap_or("."));
        let load = find_load(store, arguments, &Launch { cwd, env: arguments.env.clone(), ..Launch::default() })?;
        let timeout_s =
            arguments.duration_s.filter(|_| load.is_none()).or(load.as_ref().map(|_| timeout_of(arguments)));
        let timeout_s = timeout_s.ok_or_else(|| {
            Error::argument(
                "duration_s",
                "say for how long to watch the process, like 5, or give a `load`. It is left running.",
            )
        })?;
        let mut launch = running::describe(pid).map_err(|problem| Error::argument("pid", problem))?;
        // Only to mask them: a copy of a stack can hold them.
        launch.env.retain(|name, value| looks_secret(name, value));
        let expectation = Expectation { exit: None, output: None, timeout_s };
        let (secrets, duration_s) = (secrets_of(&launch, load.as_ref()), arguments.duration_s);
        Ok(Self { secrets, launch, load, duration_s, expectation, pid: Some(pid), ..Self::default() })
    }

    pub fn new(store: &Store, command: &[String], arguments: &RunArguments) -> Result<Self> {
        let cwd = store.resolve(arguments.cwd.as_deref().unwrap_or("."));
        if !cwd.is_dir() {
            return Err(Error::argument(
                "cwd",
                format!("{} is not a folder. A relative path starts at the project.", cwd.display()),
            ));
        }
        if let Some(name) = arguments.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(Error::argument("env", format!("{:?} cannot be a variable's name.", clip(name, 60))));
        }
        let stdin = arguments.stdin_file.as_ref().map(|path| find_stdin(&store.resolve(path))).transpose()?;
        let program = match (find_program(store, "command", command, &cwd, arguments.env.get("PATH")), command.first())
        {
            (Err(_), Some(name)) if arguments.build.is_some() => cwd.join(name).components().collect(),
            (found, _) => found?,
        };
        let timeout_s = timeout_of(arguments);
        let launch = Launch { program, argv: command.to_vec(), cwd, env: arguments.env.clone(), stdin };
        let load = find_load(store, arguments, &launch)?;
        let mut secrets = secrets_of(&launch, load.as_ref());
        secrets.merge(secrets_beyond_project(store, &launch));
        secrets.learn(arguments.build.as_deref().unwrap_or_default());
        Ok(Self {
            secrets,
            launch,
            load,
            duration_s: arguments.duration_s,
            expectation: Expectation {
                exit: Some(arguments.expect_exit.unwrap_or(0)),
                output: arguments.expect_output.clone(),
                timeout_s,
            },
            pid: None,
            build: arguments.build.clone(),
            is_built: false,
        })
    }

    /// Runs the command as it is, with its output saved in `folder`.
    pub fn plan(&self, folder: &Path) -> Plan {
        Plan {
            duration_s: self.duration_s.filter(|_| self.load.is_none()),
            load: self.load.clone(),
            expect_output: self.expectation.output.clone(),
            output_folder: Some(folder.into()),
            attach_to: self.pid,
            ..Plan::new(self.launch.clone(), self.expectation.timeout_s)
        }
    }

    pub fn check_placeholder(&self) -> Result<()> {
        let of_load = self.load.iter().flat_map(|load| &load.launch.argv);
        let has_one =
            self.launch.argv.iter().chain(self.launch.env.values()).chain(of_load).any(|word| word.contains("{}"));
        has_one
            .then_some(())
            .ok_or_else(|| Error::argument("values", "put {} in `command` or `env` where each value should go."))
    }

    /// With `value` in the place of each `{}`.
    pub fn with_value(&self, value: Option<u64>) -> Self {
        let mut filled = self.clone();
        if let Some(value) = value {
            for Launch { argv, env, .. } in filled.load.iter_mut().map(|it| &mut it.launch).chain([&mut filled.launch])
            {
                argv.iter_mut().chain(env.values_mut()).for_each(|word| *word = word.replace("{}", &value.to_string()));
            }
        }
        filled
    }

    /// With these in the place of the program's arguments.
    pub fn with_arguments(&self, arguments: &[String]) -> Self {
        let mut changed = self.clone();
        changed.launch.argv.splice(1.., arguments.iter().cloned());
        changed
    }

    fn program_name(&self) -> String {
        self.launch.program.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn default_name(&self) -> String {
        // Even a short digest would let a guess at a password be checked.
        match &self.secrets.mask_words(&self.launch.argv)[1..] {
            [] => self.program_name(),
            arguments => format!("{}-{}", self.program_name(), &files::sha256(arguments.join("\0").as_bytes())[..6]),
        }
    }

    /// The command's name, if it only starts the program that does the work.
    pub fn wrapper(&self) -> Option<String> {
        let name = Some(self.program_name())
            .filter(|_| self.pid.is_none() && self.launch.argv.first().is_some_and(|it| it != SEQUENCE))?;
        let is_shell_script = || {
            interpreter_line(&self.launch.program)
                .is_some_and(|line| line.split(['/', ' ']).any(|word| SHELLS.contains(&word)))
        };
        (SHELLS.contains(&name.as_str())
            || (LAUNCHERS.contains(&name.as_str()) && !self.launch.argv[0].starts_with('.'))
            || is_shell_script())
        .then_some(name)
    }

    /// The command's name, if it runs code that we cannot keep.
    pub fn interpreter(&self) -> Option<String> {
        let name = self.program_name();
        (is_interpreter(&name) || self.wrapper().is_some() || interpreter_line(&self.launch.program).is_some())
            .then_some(name)
    }

    pub fn is_same_command(&self, other: &Self) -> bool {
        let (here, there) = (&self.launch, &other.launch);
        (&here.program, &here.argv, &here.env, &here.cwd) == (&there.program, &there.argv, &there.env, &there.cwd)
    }

    pub fn record(&self, store: &Store) -> CommandRecord {
        // Cargo repeats the whole manifest there.
        let variables = self.launch.env.clone().into_iter().filter(|(name, _)| !name.starts_with("CARGO_PKG_"));
        let (secret, env): (BTreeMap<_, _>, _) = variables.partition(|(name, value)| looks_secret(name, value));
        CommandRecord {
            argv: self.secrets.mask_words(&self.launch.argv),
            program: store.show(&self.launch.program),
            cwd: store.show(&self.launch.cwd),
            env,
            secret_env: secret.into_keys().filter(|_| self.pid.is_none()).collect(),
            stdin_file: self.launch.stdin.as_ref().map(|path| store.show(path)),
        }
    }
}

fn timeout_of(arguments: &RunArguments) -> f64 {
    arguments.timeout_s.unwrap_or(DEFAULT_TIMEOUT_S.max(arguments.duration_s.unwrap_or(0.0)))
}

fn secrets_of(launch: &Launch, load: Option<&Load>) -> Secrets {
    let mut secrets = Secrets::of(&launch.env);
    secrets.learn(&launch.argv);
    if let Some(Load { launch, .. }) = load {
        secrets.merge(secrets_of(launch, None));
    }
    secrets
}

/// Those in the files that a command names, and around a folder that it runs in and that the project does not hold.
fn secrets_beyond_project(store: &Store, launch: &Launch) -> Secrets {
    let words = launch.argv.iter().chain(launch.env.values()).flat_map(|word| word.split([' ', '=']));
    let named = words.map(|word| launch.cwd.join(word)).chain(launch.stdin.clone());
    let is_inside = launch.cwd.canonicalize().is_ok_and(|cwd| cwd.starts_with(&store.project));
    Secrets::in_files(if is_inside { Path::new("/") } else { &launch.cwd }, named)
}

/// The untimed command, in the workload's surroundings.
pub fn side_command(store: &Store, field: &str, argv: Option<&[String]>, beside: &Workload) -> Result<Option<Plan>> {
    let Some(argv) = argv else { return Ok(None) };
    let program = find_program(store, field, argv, &beside.launch.cwd, beside.launch.env.get("PATH"))?;
    let launch = Launch { program, argv: argv.to_vec(), stdin: None, ..beside.launch.clone() };
    Ok(Some(Plan::new(launch, beside.expectation.timeout_s)))
}

/// Whether a run ended as the workload should.
pub fn went_well(execution: &Execution, workload: &Workload) -> bool {
    let mut trial = Observation::default();
    workload_checks::check_outcome(&mut trial, execution, &workload.expectation);
    trial.stops.is_empty()
}
