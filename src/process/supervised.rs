//! Our side of a supervisor: instructs it, starts the load when it asks, and takes its account of the run.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::control::Control;
use super::own::{own_command, own_path};
use super::plan::{Load, Plan};
use super::readiness::{READY, is_listened_on};
use super::{load_end, orphans, supervisor};
use crate::error::{Error, IoContext, Result};
use crate::model::execution::{Ending, Execution, Usage};

/// A supervisor's last words: its run, or why that did not start. `None` if it died.
type Account = Option<std::result::Result<Execution, String>>;

enum News {
    Ready,
    Account { is_loads: bool, account: Box<Account> },
}

/// If it is dropped, its run is cancelled.
struct Supervised {
    child: Child,
    lifeline: Option<ChildStdin>,
}

impl Supervised {
    fn start(plan: &Plan, is_loads: bool, news: Sender<News>) -> Result<Self> {
        let mut child = own_command(plan.ancestor.first().map_or(supervisor::SUBCOMMAND, String::as_str))
            .args(plan.ancestor.iter().skip(1))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .doing("start", &own_path())?;
        let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(Error::internal("the supervisor has no pipes"));
        };
        writeln!(input, "{}", serde_json::to_string(plan).map_err(Error::internal)?).doing("instruct", &own_path())?;
        std::thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(|line| line.ok());
            let text = lines.find(|line| line != READY || news.send(News::Ready).is_err()).unwrap_or_default();
            news.send(News::Account { is_loads, account: serde_json::from_str(&text).ok().into() }).is_ok()
        });
        Ok(Self { child, lifeline: Some(input) })
    }

    fn finish(mut self, plan: &Plan, account: Account) -> Result<Execution> {
        let status = self.child.wait().doing("wait for", &own_path())?;
        let execution = match account {
            Some(Ok(execution)) => execution,
            Some(Err(cause)) => return Err(Error::unavailable(cause, "Check `command`, `cwd` and `stdin_file`.")),
            None => {
                orphans::end_adopted();
                return Err(Error::unavailable(format!("The run's supervisor died ({status})."), "Run it again."));
            }
        };
        match plan.output_folder.as_deref() {
            Some(folder) if execution.stdout.disk_full || execution.stderr.disk_full => Err(Error::disk_full(folder)),
            _ => Ok(execution),
        }
    }
}

/// Runs `plan` to its end. A cancelled run returns normally, and says so in its `ending`.
pub fn execute(plan: &Plan, control: &Control) -> Result<Execution> {
    orphans::adopt();
    let load_plan = plan.load.as_ref().map(|load| prepare(plan, load)).transpose()?;
    let (sender, news) = mpsc::channel();
    let mut workload = Supervised::start(plan, false, sender.clone())?;
    let mut load: Option<Result<Supervised>> = None;
    let (mut accounts, mut ended_at) = ([None, None], None);
    while accounts[0].is_none() || (matches!(load, Some(Ok(_))) && accounts[1].is_none()) {
        match news.recv_timeout(Duration::from_millis(100)) {
            Ok(News::Ready) => load = load_plan.as_ref().map(|plan| Supervised::start(plan, true, sender.clone())),
            Ok(News::Account { is_loads, account }) => {
                if is_loads {
                    let has_failed = matches!(&*account, Some(Ok(load)) if load.ending == Ending::Exited && load.status() != Some(0));
                    let line = if has_failed { load_end::FAILED } else { load_end::DONE };
                    let _ = workload.lifeline.as_mut().map(|pipe| writeln!(pipe, "{line}"));
                }
                accounts[usize::from(is_loads)] = Some(*account);
                ended_at = ended_at.or((!is_loads).then(Instant::now));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        workload.lifeline.take_if(|_| control.is_cancelled() || matches!(load, Some(Err(_))));
        if let Some(Ok(load)) = &mut load {
            load.lifeline
                .take_if(|_| control.is_cancelled() || ended_at.is_some_and(|at| at.elapsed() > load_end::GRACE));
        }
    }
    let [account, loads_account] = accounts.map(Option::unwrap_or_default);
    let execution = workload.finish(plan, account);
    let driven = load.zip(load_plan).map(|(load, plan)| load?.finish(&plan, loads_account)).transpose();
    Ok(under_load(execution?, driven?))
}

fn prepare(plan: &Plan, load: &Load) -> Result<Plan> {
    if let Some(port) = load.ready_port.filter(|&port| plan.attach_to.is_none() && is_listened_on(port)) {
        let problem =
            format!("another process listens on port {port}, and would get the load. Stop it, or use another port.");
        return Err(Error::argument("ready_port", problem));
    }
    let plan = plan.of_load(load);
    plan.output_folder.iter().try_for_each(|folder| std::fs::create_dir_all(folder).doing("create", folder))?;
    Ok(plan)
}

/// A server's run takes as long as its load, and costs what the server used meanwhile.
fn under_load(mut server: Execution, load: Option<Execution>) -> Execution {
    let Some(mut load) = load else { return server };
    let Usage { user_s, system_s, .. } = server.window;
    // The load's supervisor has watched the machine for just as long as the load ran.
    let meanwhile = (load.others_cpu_s - user_s - system_s).min(server.others_cpu_s - load.usage.cpu_s());
    server.others_cpu_s = meanwhile.max(0.0);
    server.usage =
        Usage { wall_s: load.usage.wall_s, user_s, system_s, first_thread_s: 0.0, queued_s: 0.0, ..server.usage };
    server.stdout.has_expected |= load.stdout.has_expected;
    load.stdout.has_expected = server.stdout.has_expected;
    Execution { load: Some(load.into()), ..server }
}
