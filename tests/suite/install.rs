use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

fn install(project: &Project, words: &str) -> Value {
    let mut command = project.command();
    command
        .env("HOME", project.path("home"))
        .env_remove("CODEX_HOME")
        .env_remove("CLAUDE_CONFIG_DIR")
        .env_remove("GEMINI_CLI_HOME")
        .env_remove("VSCODE_AGENT_FOLDER")
        .env_remove("VSCODE_IPC_HOOK_CLI")
        .env_remove("XDG_CONFIG_HOME");
    let output = command.args(["install", "--json"]).args(words.split(' ')).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn each_client_gets_a_server_that_starts_and_a_second_install_changes_nothing() {
    let project = Project::new();
    for (words, settings, table, skills) in [
        ("claude-code", ".mcp.json", "mcpServers", ".claude/skills"),
        ("claude-code --scope user", "home/.claude.json", "mcpServers", "home/.claude/skills"),
        ("cursor", ".cursor/mcp.json", "mcpServers", ".cursor/skills"),
        ("vscode", ".vscode/mcp.json", "servers", ".github/skills"),
        ("vscode --scope user", "home/.config/Code/User/mcp.json", "servers", "home/.copilot/skills"),
        ("gemini", ".gemini/settings.json", "mcpServers", ".gemini/skills"),
        ("gemini --scope user", "home/.gemini/settings.json", "mcpServers", "home/.gemini/skills"),
        ("opencode", "opencode.json", "mcp", ".opencode/skills"),
        ("opencode --scope user", "home/.config/opencode/opencode.json", "mcp", "home/.config/opencode/skills"),
        ("zed", ".zed/settings.json", "context_servers", ".agents/skills"),
        ("zed --scope user", "home/.config/zed/settings.json", "context_servers", "home/.agents/skills"),
        ("windsurf", "home/.codeium/windsurf/mcp_config.json", "mcpServers", ".windsurf/skills"),
    ] {
        let planned = install(&project, &format!("{words} --dry-run"));
        assert!(!project.path(settings).exists() && !project.path(skills).exists());
        assert_eq!(install(&project, words)["changed"], planned["changed"]);
        assert_eq!(install(&project, words)["changed"], json!([]));
        assert!(project.path(skills).join("performance-work/references/patterns.md").exists());
        let entry = &project.read_json(&settings.into())[table]["fermiscope"];
        let words: Vec<&Value> = match &entry["command"] {
            Value::Array(words) => words.iter().collect(),
            program => [program].into_iter().chain(rows(&entry["args"])).collect(),
        };
        let mut command = std::process::Command::new(text(words[0]));
        command
            .args(words[1..].iter().map(|word| text(word).replace("${workspaceFolder}", ".")))
            .current_dir(project.path(""));
        assert_eq!(Server::start(command).call("runs", json!({}))["runs"], json!([]));
    }
}

#[test]
fn other_settings_comments_and_the_users_own_skills_are_kept() {
    let project = Project::new();
    let (head, tail) =
        ("{\n  // mine\n  \"servers\": {\n    \"other\": {\"command\": \"x\"}, /* kept */\n", "\n  },\n}\n");
    project.write(
        "dotfiles/mcp.json",
        format!("{head}    \"fermiscope\": {{\"command\": \"old\", \"env\": {{\"A\": \"1\"}}}}{tail}"),
    );
    project.shell("chmod 600 dotfiles/mcp.json && mkdir .vscode && ln -s ../dotfiles/mcp.json .vscode/mcp.json");
    project.write(".github/skills/baseline/SKILL.md", "my own");
    assert_eq!(install(&project, "vscode")["kept"], json!([".github/skills/baseline"]));
    let settings = project.read("dotfiles/mcp.json");
    assert!(settings.starts_with(head) && settings.ends_with(tail) && !settings.contains("\"old\""), "{settings}");
    assert_mentions(&settings, &["\"A\": \"1\"", "stdio"]);
    assert_eq!(project.path("dotfiles/mcp.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.read(".github/skills/baseline/SKILL.md"), "my own");

    let toml = "# mine\nmodel = \"m\" # why\n\n[mcp_servers.other]\ncommand = \"x\"\n";
    project.write("home/.codex/config.toml", toml);
    install(&project, "codex --scope user");
    let added = project.read("home/.codex/config.toml").replace(env!("CARGO_BIN_EXE_fermiscope"), "PATH");
    assert_eq!(added, format!("{toml}\n[mcp_servers.fermiscope]\ncommand = \"PATH\"\nargs = [\"serve\"]\n"));
    assert_eq!(install(&project, "codex --scope user")["changed"], json!([]));

    project.write(".cursor/mcp.json", "{\"mcpServers\": [");
    assert_mentions(text(&install(&project, "cursor")), &[".cursor/mcp.json", "nothing was changed"]);
    assert!(!project.path(".cursor/skills").exists());
}

#[test]
fn the_entry_goes_where_this_users_client_reads_it() {
    let project = Project::new();
    let settings = |words| text(&install(&project, words)["changed"][0]["file"]).to_owned();
    project.shell("mkdir -p home/.vscode-server home/.config/Code");
    assert_eq!(settings("vscode --scope user --dry-run"), "home/.config/Code/User/mcp.json");
    project.shell("rmdir home/.config/Code");
    assert_eq!(settings("vscode --scope user"), "home/.vscode-server/data/User/mcp.json");

    project.write("opencode.jsonc", r#"{"mcp": {"servers": {"fermiscope": {"command": ["old", "--outputs", "o"]}}}}"#);
    let entry = json!({"command": [env!("CARGO_BIN_EXE_fermiscope"), "--outputs", "o"], "type": "local"});
    assert_eq!(project.read_json(&settings("opencode").into()), json!({"mcp": {"servers": {"fermiscope": entry}}}));

    project.shell("mkdir other");
    let windsurf = settings("windsurf");
    install(&project, "windsurf --project other");
    assert!(text(&project.read_json(&windsurf.into())["mcpServers"]["fermiscope"]["args"][2]).ends_with("/other"));
}

#[test]
fn completions_know_each_tools_flags() {
    let script = String::from_utf8(Project::new().cli("completions bash").stdout).unwrap();
    assert_mentions(&script, &["cpu-sampler", "--hot-functions", "--dry-run"]);
}

#[test]
fn the_plugin_starts_the_installed_binary_and_has_its_version() {
    let (project, root) = (Project::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let plugin = project.read_json(&root.join(".claude-plugin/plugin.json").to_str().into());
    assert_eq!(plugin["version"], env!("CARGO_PKG_VERSION"));
    project.shell(&format!("mkdir -p .local/bin && ln -s '{}' .local/bin", env!("CARGO_BIN_EXE_fermiscope")));
    let script = text(&plugin["mcpServers"]["fermiscope"]["command"])
        .replace("${CLAUDE_PLUGIN_ROOT}", env!("CARGO_MANIFEST_DIR"));
    let mut command = std::process::Command::new(script);
    command.env_clear().env("HOME", project.path("")).env("PATH", "/usr/bin:/bin").current_dir(project.path(""));
    assert_eq!(Server::start(command).call("runs", json!({}))["runs"], json!([]));
}

#[test]
fn the_registrys_entry_starts_the_server_and_has_its_version() {
    let (project, root) = (Project::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let entry = project.read_json(&root.join("server.json").to_str().into());
    let package = &entry["packages"][0];
    assert_eq!([&entry["version"], &package["version"]], [env!("CARGO_PKG_VERSION"); 2]);
    // The registry refuses a longer description, and a package whose README does not claim the name.
    assert!(text(&entry["description"]).len() <= 100);
    assert!(include_str!("../../README.md").contains(&format!("mcp-name: {} ", text(&entry["name"]))));
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_fermiscope"));
    command.args(column(&package["packageArguments"], "value")).current_dir(project.path(""));
    command.env(text(&package["environmentVariables"][0]["name"]), project.path("elsewhere"));
    Server::start(command).call("baseline", json!({"command": ["true"], "runs": 2, "estimate": {"seconds": 0.002}}));
    assert!(project.path("elsewhere/runs").is_dir());
}
