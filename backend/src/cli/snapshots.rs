//! `import` and `snapshots`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{ArgAction, Args};

use super::results::TableOrJson;
use super::source::{Database, SettingsArgs, inputs};
use super::{CliError, Outcome, console};
use crate::app::{App, Imported, Limits, Naming, NewSnapshot, snapshot_update};
use crate::report::json;
use crate::report::text::{counted, one_line, table};
use crate::store::Snapshot;

#[derive(Args)]
pub struct Import {
    /// Files, folders or archives with objects or audit logs, or - for standard input; a later object replaces an earlier one
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The snapshot's name [default: --cluster or the first input's, with a number if that is taken]
    #[arg(long)]
    name: Option<String>,
    /// The name of the snapshot's cluster, or of the one to add audit logs to [default: the one that it has, or else the one that `collect` recorded]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    retention: Retention,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Args)]
pub struct Retention {
    /// After each import, delete all but the newest N snapshots of its cluster [default: delete nothing]
    #[arg(long, value_name = "N", value_parser = number_to_keep)]
    pub keep: Option<NonZeroU32>,
}

fn number_to_keep(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse().map_err(|_| "give a whole number of at least 1, or leave it out to keep all")
}

impl Import {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let naming = Naming::new(self.name.as_deref(), self.cluster.as_deref())?;
        let settings = self.settings.read()?;
        let app = App::open(&self.database.path, true, console::upgrade_event).await?;
        let app = app.with_limits(Limits { keep: self.retention.keep, ..Limits::DEFAULT });
        let new = NewSnapshot::new(inputs(self.inputs), naming, settings);
        let imported = import(&app, new).await;
        app.close().await;
        // The process is about to end, which frees its analysis much sooner.
        std::mem::forget(app);
        let Imported { snapshot: Snapshot { name, totals, .. }, is_only_log, .. } = imported?;
        if is_only_log {
            console::text(&format!("Added the audit log to the cluster of the snapshot `{}`.", one_line(&name)))?;
            return Ok(Outcome::Done);
        }
        let objects = counted(totals.objects, "object");
        let findings = counted(totals.findings, "finding");
        console::text(&format!("Stored the snapshot `{}`: {objects}, {findings}.", one_line(&name)))?;
        Ok(Outcome::Done)
    }
}

pub async fn import(app: &App, new: NewSnapshot) -> Result<Imported, CliError> {
    let (progress, bar) = console::progress();
    let imported = app.import(new, progress).await?;
    drop(bar);
    console::warnings(&imported.warnings);
    imported.pruning.notes().iter().for_each(|note| console::note(note));
    if imported.pruning.has_deleted()
        && let Err(error) = app.store.erase().await
    {
        console::warnings(&[error.to_string()]);
    }
    Ok(imported)
}

#[derive(Args)]
pub struct Snapshots {
    /// Delete this snapshot first
    #[arg(long, value_name = "NAME")]
    delete: Vec<String>,
    /// Delete the audit logs of this snapshot's cluster
    #[arg(long, value_name = "NAME")]
    delete_logs: Option<String>,
    /// Give a snapshot another name
    #[arg(long, num_args = 2, value_names = ["NAME", "NEW"], action = ArgAction::Set, conflicts_with = "delete")]
    rename: Vec<String>,
    /// File a snapshot under a cluster's name, or with '' under none. If the snapshot has a `kube-system` uid, this
    /// renames its cluster
    #[arg(long, num_args = 2, value_names = ["NAME", "CLUSTER"], action = ArgAction::Set)]
    #[arg(conflicts_with_all = ["delete", "rename"])]
    refile: Vec<String>,
    #[arg(long, default_value = "table")]
    format: TableOrJson,
    #[command(flatten)]
    database: Database,
}

impl Snapshots {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let app = App::open(&self.database.path, false, console::upgrade_event).await?;
        let remaining = self.apply(&app).await;
        app.close().await;
        let row = |Snapshot { name, cluster, cluster_uid, imported_at, totals, .. }| {
            let [nodes, pods, open, findings] =
                [totals.nodes, totals.pods, totals.open_footholds, totals.findings].map(|n| n.to_string());
            let open = if totals.lacks.is_empty() { open } else { format!("{open} or more (incomplete)") };
            [
                name,
                imported_at,
                nodes,
                pods,
                open,
                findings,
                cluster.unwrap_or_default(),
                cluster_uid.unwrap_or_default(),
            ]
        };
        match self.format {
            TableOrJson::Json => console::json(&remaining?.into_iter().map(json::Snapshot::from).collect::<Vec<_>>())?,
            TableOrJson::Table => {
                console::text(&table(
                    ["NAME", "IMPORTED", "NODES", "PODS", "OPEN", "FINDINGS", "CLUSTER", "UID"],
                    remaining?.into_iter().map(row),
                ))?;
            }
        }
        Ok(Outcome::Done)
    }

    async fn apply(&self, app: &App) -> Result<Vec<Snapshot>, CliError> {
        if let [name, new_name] = self.rename.as_slice() {
            let snapshot = app.store.named(name).await?;
            app.store.update(snapshot.id, &snapshot_update(Some(new_name), None)?).await?;
        }
        if let [name, cluster] = self.refile.as_slice() {
            let snapshot = app.store.named(name).await?;
            app.store.update(snapshot.id, &snapshot_update(None, Some(cluster))?).await?;
        }
        if let Some(name) = &self.delete_logs {
            app.delete_logs(app.store.named(name).await?.id).await?;
        }
        let mut to_delete = std::collections::BTreeSet::new();
        for name in &self.delete {
            to_delete.insert(app.store.named(name).await?.id);
        }
        if !to_delete.is_empty() {
            app.delete(to_delete.iter().copied().collect()).await?;
        }
        if (!to_delete.is_empty() || self.delete_logs.is_some())
            && let Err(error) = app.store.erase().await
        {
            console::warnings(&[error.to_string()]);
        }
        console::warnings(&app.refresh_stale().await?);
        Ok(app.store.list().await?)
    }
}
