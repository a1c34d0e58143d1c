//! The command line: every tool as a subcommand, and the commands that only people use.

mod flags;
mod install;
mod prune;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, IoContext, Result};
use crate::experiment::setup::Call;
use crate::findings::export::site;
use crate::process::control::{self, Control};
use crate::report::document::{Document, Outcome};
use crate::report::table::{is_unprintable, printable_lines};
use crate::report::{budget, text};
use crate::store::Store;
use crate::tools::tool::Tool;
use crate::tools::{TOOLS, reference};

const FAILED: u8 = Outcome::Failed as u8;
const USAGE: u8 = 2;

fn command() -> Command {
    let folder = |name: &'static str, help: &'static str| {
        Arg::new(name)
            .long(name)
            .value_name("DIR")
            .value_parser(value_parser!(PathBuf))
            .global(true)
            .help(help)
            .help_heading("Common")
    };
    Command::new("fermiscope")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(
            "Exit status: 0 done, 1 failed, 2 usage, 3 held by the gate, 4 found memory errors or a regression, 5 inconclusive or unchecked with --strict.",
        )
        .arg(folder("project", "Where relative paths start [default: $CLAUDE_PROJECT_DIR, or here]"))
        .arg(folder("outputs", "Where runs are saved [default: $FERMISCOPE_OUTPUTS, or tool-outputs]"))
        .arg(
            Arg::new("json")
                .long("json")
                .action(ArgAction::SetTrue)
                .global(true)
                .help("Print the structured result")
                .help_heading("Common"),
        )
        .subcommand(Command::new("serve").about("Serve MCP on stdio (the default)"))
        .subcommands(TOOLS.iter().map(|tool| flags::subcommand(tool)))
        .subcommand(install::subcommand())
        .subcommand(
            Command::new("completions")
                .about("Print a script that completes these commands in a shell")
                .arg(Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell))),
        )
        .subcommand(Command::new("report").about("Write an HTML page for each run and each benchmark, and an index of them all"))
        .subcommand(prune::subcommand())
        .subcommand(Command::new("reference").about("Print the tool reference as Markdown"))
}

pub fn main() -> ExitCode {
    let level =
        std::env::var("FERMISCOPE_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::WARN);
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level).init();
    dispatch(&command().get_matches()).unwrap_or_else(|error| {
        eprintln!("fermiscope: {}", printable_lines(&error.to_string()));
        ExitCode::from(if matches!(error, Error::Argument { .. }) { USAGE } else { FAILED })
    })
}

fn dispatch(matches: &ArgMatches) -> Result<ExitCode> {
    let folder = |name| matches.get_one::<PathBuf>(name).map(PathBuf::as_path);
    let store = Store::locate(folder("project"), folder("outputs"))?;
    match matches.subcommand() {
        None | Some(("serve", _)) => return crate::mcp::serve(store),
        Some(("install", matches)) => print(&Document::of(install::run(&store, matches)?), matches)?,
        Some(("completions", matches)) => {
            let (shell, mut script) = (matches.get_one("shell").copied().unwrap_or(Shell::Bash), Vec::new());
            clap_complete::generate(shell, &mut command(), "fermiscope", &mut script);
            write_out(&String::from_utf8_lossy(&script))?;
        }
        Some(("prune", matches)) => print(&Document::of(prune::run(&store, matches)?), matches)?,
        Some(("report", matches)) => print(&site::write_all(&store)?, matches)?,
        Some(("reference", _)) => write_out(&reference::markdown())?,
        Some((name, matches)) => return run_tool(crate::tools::find(&name.replace('-', "_"))?, store, matches),
    }
    Ok(ExitCode::SUCCESS)
}

fn run_tool(tool: &Tool, store: Store, matches: &ArgMatches) -> Result<ExitCode> {
    let arguments = flags::arguments(tool, matches)?;
    let mut signals =
        signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM, libc::SIGHUP]).map_err(Error::internal)?;
    std::thread::spawn(move || {
        // The first signal ends the run in good order, and the second gives up on that.
        signals.forever().take(2).for_each(|_| control::shut_down());
        std::process::exit(FAILED.into());
    });
    let call = Call { store, control: Control::default(), may_leave_running: false };
    let result = with_progress(&call.control, || tool.call(&call, arguments))?;
    print(&result, matches)?;
    let wanted = matches.try_get_one::<PathBuf>(flags::REPORT_COPY).ok().flatten();
    if let Some((copy, report)) = wanted.zip(result.report.as_deref()) {
        let (report, copy) = (call.store.resolve(report), call.store.resolve(copy));
        std::fs::write(&copy, std::fs::read(&report).doing("read", &report)?).doing("write", &copy)?;
    }
    let is_strict = matches!(matches.try_get_one::<bool>(flags::STRICT), Ok(Some(true)));
    Ok(ExitCode::from(match result.outcome {
        Outcome::Inconclusive if !is_strict => 0,
        outcome => outcome as u8,
    }))
}

/// Shows the stage and the time on stderr, if that is a terminal.
fn with_progress<T>(control: &Control, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed}");
    let spinner = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    if spinner.is_hidden() {
        return work();
    }
    let show = || {
        spinner.set_message(control.stage());
        spinner.tick();
    };
    let outcome = crate::process::meanwhile(Duration::from_millis(200), show, work);
    spinner.finish_and_clear();
    outcome
}

fn print(result: &Document, matches: &ArgMatches) -> Result<()> {
    if matches.get_flag("json") {
        // JSON itself lets some control characters stand.
        let escaped = |c: char| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        write_out(&(budget::fit(result.clone()).to_json().to_string().chars().map(escaped).collect::<String>() + "\n"))
    } else {
        // A terminal has room for every row that was asked for.
        write_out(&text::render(result))
    }
}

fn write_out(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => other.doing("write", "stdout".as_ref()),
    }
}
