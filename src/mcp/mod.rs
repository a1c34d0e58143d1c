//! The MCP server on stdio. Only this module knows rmcp.

mod library;
mod stdin;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams, GetPromptResponse,
    GetSkillRequestParams, GetSkillResult, Implementation, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListSkillsResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::error::{Error, Result, catch_panic};
use crate::experiment::jobs;
use crate::experiment::setup::Call;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::report::table::printable_lines;
use crate::report::{budget, text};
use crate::store::Store;
use crate::tools::tool::{Effect, Tool};
use crate::tools::{self, TOOLS, schema};

const INSTRUCTIONS: &str = include_str!("instructions.txt");
const PROGRESS_EVERY: Duration = Duration::from_millis(500);

pub fn serve(store: Store) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(Error::internal)?;
    let signals = signal_hook::iterator::Signals::new([libc::SIGTERM, libc::SIGINT, libc::SIGHUP]);
    let mut signals = signals.map_err(Error::internal)?;
    std::thread::spawn(move || {
        signals.forever().next();
        jobs::shut_down();
        std::process::exit(0);
    });
    runtime.block_on(async {
        match (Server { store }).serve((stdin::checked(runtime.handle().clone()), tokio::io::stdout())).await {
            Ok(service) => drop(service.waiting().await),
            Err(error) => tracing::warn!(%error, "the client left before its first request"),
        }
    });
    jobs::shut_down();
    // A call that is still reading a file would hold up an orderly shutdown.
    runtime.shutdown_background();
    Ok(ExitCode::SUCCESS)
}

type Reply<T> = std::result::Result<T, ErrorData>;
type Page = Option<PaginatedRequestParams>;
type Context = RequestContext<RoleServer>;

struct Server {
    store: Store,
}

fn describe(tool: &Tool) -> rmcp::model::Tool {
    let object = |schema: Value| Arc::new(if let Value::Object(fields) = schema { fields } else { Default::default() });
    let annotations = ToolAnnotations::new()
        .read_only(false)
        .destructive(tool.effect != Effect::Saves)
        .idempotent(tool.example_estimate().is_none())
        .open_world(tool.effect == Effect::RunsCommands);
    rmcp::model::Tool::new(tool.name, tool.description, object(schema::brief((tool.input_schema)(), true)))
        .with_raw_output_schema(object(schema::brief((tool.output_schema)(), false)))
        .with_annotations(annotations)
}

fn answer(tool: &Tool, call: &Call, arguments: Value) -> CallToolResult {
    let reply = catch_panic(|| {
        let document = budget::fit(tool.call(call, arguments)?);
        let mut reply = CallToolResult::success(vec![ContentBlock::text(text::render(&document))]);
        reply.structured_content = Some(document.to_json());
        Ok(reply)
    });
    reply.unwrap_or_else(|error| {
        CallToolResult::error(vec![ContentBlock::text(clip(&printable_lines(&error.to_string()), 4000))])
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_prompts().enable_resources().enable_skills().build(),
        )
        .with_server_info(Implementation::new("fermiscope", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_skills(&self, _: Page, _: Context) -> Reply<ListSkillsResult> {
        Ok(ListSkillsResult::with_all_items(library::skills()))
    }

    async fn get_skill(&self, request: GetSkillRequestParams, _: Context) -> Reply<GetSkillResult> {
        let skill = library::skills().into_iter().find(|skill| skill.uri == request.uri);
        skill
            .map(GetSkillResult::new)
            .ok_or_else(|| ErrorData::invalid_params("No such skill. skills/list has them.", None))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Reply<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(library::resources(&self.store)))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Reply<ListResourceTemplatesResult> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![library::report_template()]))
    }

    async fn read_resource(&self, request: ReadResourceRequestParams, _: Context) -> Reply<ReadResourceResponse> {
        library::read(&self.store, &request.uri).map(Into::into)
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Reply<ListPromptsResult> {
        Ok(ListPromptsResult::with_all_items(library::prompts()))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Reply<GetPromptResponse> {
        library::prompt(&request).map(Into::into)
    }

    async fn list_tools(&self, _: Page, _: Context) -> Reply<ListToolsResult> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(|tool| describe(tool)).collect()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Reply<CallToolResponse> {
        let tool = tools::find(&request.name).map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        let control = Control::default();
        let call = Call { store: self.store.clone(), control: control.clone(), may_leave_running: true };
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let mut work = tokio::task::spawn_blocking(move || answer(tool, &call, arguments));
        let (started, token) = (Instant::now(), context.meta.get_progress_token());
        let mut is_cancelled = false;
        loop {
            tokio::select! {
                reply = &mut work => return reply.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None)),
                () = context.ct.cancelled(), if !is_cancelled => {
                    is_cancelled = true;
                    control.cancel();
                }
                () = tokio::time::sleep(PROGRESS_EVERY), if !is_cancelled => if let Some(token) = &token {
                    let seconds = crate::model::units::decimals(started.elapsed().as_secs_f64(), 1);
                    let progress = ProgressNotificationParam::new(token.clone(), seconds).with_message(control.stage());
                    let _ = context.peer.notify_progress(progress).await;
                }
            }
        }
    }
}
