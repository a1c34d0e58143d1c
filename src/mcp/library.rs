//! What the server offers to read: the skills, as resources and prompts, and the saved reports.

use rmcp::ErrorData;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate, Role, Skill, SkillFrontmatter, SkillResource, SkillResources,
};

use crate::findings::result::REPORT;
use crate::model::units::clip;
use crate::skills;
use crate::store::Store;

const SKILL_SCHEME: &str = "skill://";
const RUN_PREFIX: &str = "fermiscope://runs/";
/// Older runs are read through the template.
const LISTED_RUNS: usize = 50;
const TASK: &str = "task";

pub fn skills() -> Vec<Skill> {
    let entry = |skill: skills::Skill| {
        let file =
            |(path, text): &(&str, &str)| SkillResource::from_bytes(format!("{SKILL_SCHEME}{path}"), text.as_bytes());
        Skill::new(
            format!("{SKILL_SCHEME}{}/SKILL.md", skill.name),
            SkillFrontmatter::new(skill.name, skill.description),
            SkillResources::Files(skill.files.iter().map(file).collect()),
        )
    };
    skills::all().into_iter().map(entry).collect()
}

pub fn resources(store: &Store) -> Vec<Resource> {
    let mut listed = Vec::new();
    for skill in skills::all() {
        for (path, text) in skill.files {
            let (name, description) = if path.ends_with("/SKILL.md") {
                (skill.name, skill.description)
            } else {
                (path, text.lines().next().unwrap_or_default().trim_start_matches("# "))
            };
            let resource = Resource::new(format!("{SKILL_SCHEME}{path}"), name);
            listed.push(resource.with_description(description).with_mime_type("text/markdown"));
        }
    }
    listed.extend(store.runs().filter(|run| run.path(REPORT).exists()).take(LISTED_RUNS).map(|run| {
        Resource::new(format!("{RUN_PREFIX}{}/{REPORT}", run.id()), run.id())
            .with_description(format!("The {} report of {}", run.record.tool(), clip(&run.record.name, 80)))
            .with_mime_type("text/plain")
    }));
    listed
}

pub fn report_template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{RUN_PREFIX}{{run}}/{REPORT}"), "report")
        .with_description("A saved run's full report. For a run that the gate holds, only the stop.")
        .with_mime_type("text/plain")
}

pub fn read(store: &Store, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let of_skill = || {
        let path = uri.strip_prefix(SKILL_SCHEME)?;
        let (_, text) = skills::all().into_iter().flat_map(|skill| skill.files).find(|(known, _)| *known == path)?;
        Some((text.to_owned(), "text/markdown"))
    };
    let of_run = || {
        let id = uri.strip_prefix(RUN_PREFIX)?.strip_suffix(REPORT)?.strip_suffix('/')?;
        let report = std::fs::read_to_string(store.find_run("run", id).ok()?.path(REPORT)).ok()?;
        Some((store.for_project(&store.project).secrets().mask(&report), "text/plain"))
    };
    let (text, kind) = of_skill().or_else(of_run).ok_or_else(|| {
        ErrorData::resource_not_found(
            format!("There is no resource {}. resources/list has them.", clip(uri, 200)),
            None,
        )
    })?;
    Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri).with_mime_type(kind)]))
}

pub fn prompts() -> Vec<Prompt> {
    let task =
        PromptArgument::new(TASK).with_description("The program, and what you want to know").with_required(false);
    skills::all()
        .iter()
        .map(|skill| Prompt::new(skill.name, Some(skill.description), Some(vec![task.clone()])))
        .collect()
}

pub fn prompt(request: &GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    let skill = skills::all().into_iter().find(|skill| skill.name == request.name).ok_or_else(|| {
        ErrorData::invalid_params(
            format!("There is no prompt {}. prompts/list has them.", clip(&request.name, 60)),
            None,
        )
    })?;
    // A prompt has no folder for its links to start from.
    let body = skill.body.replace("](references/", &format!("]({SKILL_SCHEME}{}/references/", skill.name));
    let task = request.arguments.as_ref().and_then(|given| given.get(TASK)?.as_str()).filter(|task| !task.is_empty());
    let text = body + &task.map(|task| format!("\n## Your task\n\n{task}\n")).unwrap_or_default();
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).with_description(skill.description))
}
