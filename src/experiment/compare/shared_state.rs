//! Warns where both sides use one database, and the edits change its schema.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::comparison::{Comparison, Input};
use super::edits::Edit;
use super::views::paths::SIDE_VARIABLE;
use crate::formats::sqlite;
use crate::model::notice::{Code, Notice};
use crate::model::units::clip;
use crate::store::kinds;

/// In SQL, and in the migrations of Django, Alembic, Rails, Prisma and Knex.
static SCHEMA_CHANGE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(create|drop) (unique )?index|\balter table|\b(add|remove|create|drop)_?index\b|db_index ?=|@@index",
    )
    .ok()
});
static DATABASE_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\b(postgres(ql)?|mysql|mariadb|mssql|mongodb)(\+\w+)?://").ok());

fn is_migration(edit: &Edit) -> bool {
    let mut changed = edit.hunks.iter().flatten().filter(|line| line.old.is_none() || line.new.is_none());
    kinds::is_migration(edit.file.as_ref())
        || changed.any(|line| SCHEMA_CHANGE.iter().any(|it| it.is_match(&line.text)))
}

impl Comparison {
    /// With whether it lies outside the views.
    fn common_database(&self, input: &Input) -> Option<(String, bool)> {
        let ([old, new], launch) = (input.first_runs.as_ref()?, &self.given.launch);
        let own_port = self.given.load.as_ref().and_then(|load| load.ready_port).map(|port| format!(":{port}"));
        let mut peers = old.accesses.peers.intersection(&new.accesses.peers);
        let server = peers.find(|peer| own_port.as_ref().is_none_or(|port| !peer.ends_with(port)));
        let schema = |path: &Path| sqlite::schema_version(&sqlite::header_of(path));
        let file = old
            .accesses
            .read
            .intersection(&new.accesses.read)
            .find(|it| self.new.view.is_outside(it) && schema(it).is_some());
        let settings = new
            .accesses
            .read
            .iter()
            .filter(|it| kinds::holds_secrets(it))
            .filter_map(|it| std::fs::read_to_string(it).ok());
        let mut texts =
            launch.env.values().chain(&launch.argv).cloned().chain(launch.variable("DATABASE_URL")).chain(settings);
        let has_url = texts.any(|text| DATABASE_URL.iter().any(|it| it.is_match(&text)));
        let is_copied_alike = |path: &&PathBuf| {
            let [then, now] = [&self.old, &self.new]
                .map(|side| side.view.origin(&side.view.paths.in_copy(&self.new.view.paths.in_project(path))));
            now.is_some_and(|now| schema(&now).is_some() && then.is_some_and(|then| schema(&then) == schema(&now)))
        };
        let outside =
            server.map(|peer| format!("the server at {peer}")).or(file.map(|path| path.display().to_string()));
        let copied = || {
            new.accesses
                .read
                .iter()
                .find(is_copied_alike)
                .map(|path| (self.store.show(self.new.view.paths.in_project(path)), false))
        };
        outside.or(has_url.then(|| "one database".into())).map(|name| (name, true)).or_else(copied)
    }

    pub fn shared_state(&self, inputs: &[Input], edits: &[Edit]) -> Option<Notice> {
        let (migration, input) = (edits.iter().find(|edit| is_migration(edit))?, inputs.first()?);
        let ((database, is_outside), [_, new]) = (self.common_database(input)?, input.first_runs.as_ref()?);
        let own = self.new.view.paths.in_copy(&self.store.resolve(&migration.file));
        let is_applied = new.prepared.read.contains(&own)
            || (!is_outside && new.accesses.read.contains(&own) && !kinds::is_migration(&own));
        let has_own = self.given.launch.argv.iter().any(|word| word.contains(SIDE_VARIABLE));
        let (database, file) = (clip(&database, 150), clip(&migration.file, 150));
        (!is_applied && !has_own).then(|| Code::SharedState.says(match is_outside {
            true => format!(
                "Both sides use {database}, and {file} changes a schema, so both ran with it or both without. Give each its own: \
                 `prepare` runs in each side's version, with ${SIDE_VARIABLE} set to old or new. For example, \
                 [\"sh\", \"-c\", \"dropdb --if-exists bench_${SIDE_VARIABLE} && createdb -T seed bench_${SIDE_VARIABLE} && ./migrate bench_${SIDE_VARIABLE}\"], \
                 with a `command` that uses bench_${SIDE_VARIABLE} too."
            ),
            false => format!(
                "Both sides start from the same {database}, and {file} changes a schema, so both ran with it or both without. \
                 Give a `prepare` that builds the database: it runs in each side's own copy, with that side's migrations."
            ),
        }))
    }
}
