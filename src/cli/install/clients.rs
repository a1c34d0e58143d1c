//! Where each client keeps its servers and skills.

use std::path::{Path, PathBuf};

pub const NAMES: [&str; 8] = ["claude-code", "cursor", "vscode", "codex", "gemini", "opencode", "zed", "windsurf"];

/// How a client writes a server in JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// `command` and `args`.
    Plain,
    /// The same, with a `type`.
    Typed,
    /// As plain, but `args` name the project, and so are replaced.
    Moving,
    /// `command` holds the arguments too.
    OpenCode,
}

pub struct Client {
    pub settings: PathBuf,
    /// The table of servers in `settings`.
    pub table: &'static str,
    pub shape: Shape,
    pub skills: PathBuf,
    pub arguments: Vec<String>,
    /// An editor that is started from the desktop does not get the shell's PATH.
    pub has_shell_path: bool,
    pub next_step: &'static str,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn config_folder(home: &Path) -> PathBuf {
    variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config"))
}

/// Over SSH, in WSL and in a container, the desktop's settings are on another machine, and a server for this one goes
/// into those of VS Code's own server.
fn vscode_settings(home: &Path) -> PathBuf {
    let desktop =
        if cfg!(target_os = "macos") { home.join("Library/Application Support") } else { config_folder(home) };
    let servers = [".vscode-server", ".vscode-server-insiders", ".vscode-remote"].map(|name| home.join(name));
    let remote = variable("VSCODE_AGENT_FOLDER").into_iter().chain(servers).find(|folder| folder.is_dir());
    // Only a remote window's terminals have this socket.
    let is_remote = variable("VSCODE_IPC_HOOK_CLI").is_some() || !desktop.join("Code").is_dir();
    remote.filter(|_| is_remote).map_or(desktop.join("Code"), |folder| folder.join("data")).join("User/mcp.json")
}

impl Client {
    fn editor(settings: PathBuf, table: &'static str, skills: PathBuf, next_step: &'static str) -> Self {
        let arguments = vec!["serve".into()];
        Self { settings, table, shape: Shape::Typed, skills, arguments, has_shell_path: false, next_step }
    }

    fn terminal(settings: PathBuf, table: &'static str, skills: PathBuf, next_step: &'static str) -> Self {
        Self { has_shell_path: true, ..Self::editor(settings, table, skills, next_step) }
    }

    fn serving(self, project: &str) -> Self {
        Self { arguments: ["serve", "--project", project].map(Into::into).into(), ..self }
    }
}

/// `None` if it takes a home folder, and there is none. With `is_user` the user's own settings are meant, which hold
/// in every project.
pub fn locate(name: &str, project: &Path, home: Option<&Path>, is_user: bool) -> Option<Client> {
    let root = if is_user { home? } else { project };
    let trust = "Trust the server when VS Code asks.";
    Some(match (name, is_user) {
        ("claude-code", false) => {
            let next_step = "Start Claude Code here, and approve the server.";
            Client::terminal(root.join(".mcp.json"), "mcpServers", root.join(".claude/skills"), next_step)
        }
        ("claude-code", true) => {
            let moved = variable("CLAUDE_CONFIG_DIR");
            let skills = moved.clone().unwrap_or(root.join(".claude")).join("skills");
            Client::terminal(
                moved.unwrap_or(root.into()).join(".claude.json"),
                "mcpServers",
                skills,
                "Restart Claude Code.",
            )
        }
        ("cursor", _) => {
            let next_step = "Turn the server on in Cursor's MCP settings.";
            Client::editor(root.join(".cursor/mcp.json"), "mcpServers", root.join(".cursor/skills"), next_step)
                .serving("${workspaceFolder}")
        }
        ("vscode", false) => {
            Client::editor(root.join(".vscode/mcp.json"), "servers", root.join(".github/skills"), trust)
                .serving("${workspaceFolder}")
        }
        ("vscode", true) => Client::editor(vscode_settings(root), "servers", root.join(".copilot/skills"), trust),
        ("gemini", _) => {
            let folder = variable("GEMINI_CLI_HOME").filter(|_| is_user).unwrap_or(root.into()).join(".gemini");
            let next_step = "Start Gemini CLI in the project. It starts servers only in a folder that you trust.";
            let client = Client::terminal(folder.join("settings.json"), "mcpServers", folder.join("skills"), next_step);
            Client { shape: Shape::Plain, ..client }
        }
        ("opencode", _) => {
            let folder = if is_user { config_folder(root).join("opencode") } else { root.into() };
            let skills = folder.join(if is_user { "skills" } else { ".opencode/skills" });
            let settings =
                Some(folder.join("opencode.jsonc")).filter(|it| it.exists()).unwrap_or(folder.join("opencode.json"));
            Client { shape: Shape::OpenCode, ..Client::terminal(settings, "mcp", skills, "Restart OpenCode.") }
        }
        ("zed", _) => {
            let settings =
                if is_user { config_folder(root).join("zed") } else { root.join(".zed") }.join("settings.json");
            let next_step = "Open the project in Zed, and trust it when Zed asks.";
            Client {
                shape: Shape::Plain,
                ..Client::editor(settings, "context_servers", root.join(".agents/skills"), next_step)
            }
        }
        // It has one list of servers for all projects, and does not start them in the project.
        ("windsurf", _) => {
            let folder = home?.join(".codeium/windsurf");
            let skills = if is_user { folder.join("skills") } else { project.join(".windsurf/skills") };
            let next_step = "Refresh the servers in Windsurf's MCP settings. They hold for all projects, and ours now \
                             serves this one: install again in another project to move it there.";
            let client = Client::editor(folder.join("mcp_config.json"), "mcpServers", skills, next_step);
            Client { shape: Shape::Moving, ..client.serving(&project.to_string_lossy()) }
        }
        _ => {
            let folder = variable("CODEX_HOME").filter(|_| is_user).unwrap_or(root.join(".codex"));
            let in_project = "Start Codex here. It reads these settings once you trust the project.";
            let next_step = if is_user { "Restart Codex." } else { in_project };
            Client::terminal(folder.join("config.toml"), "mcp_servers", root.join(".agents/skills"), next_step)
        }
    })
}
