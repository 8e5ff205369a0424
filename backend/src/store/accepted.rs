//! The accepted risks of each cluster.

use std::collections::BTreeSet;

use super::{Snapshot, Store, StoreError, WRITE, from_json, to_json};
use crate::analysis::accepted::Acceptance;
use crate::cluster::{Cluster, Kind, Name};

impl Store {
    pub async fn acceptances(&self, snapshot: &Snapshot, cluster: &Cluster) -> Result<Vec<Acceptance>, StoreError> {
        let (name, uid) = owner(snapshot, cluster);
        let select = sqlx::query("SELECT json FROM acceptance WHERE cluster = ? AND cluster_uid = ?");
        select.bind(name).bind(uid).fetch_all(&self.0).await?.iter().map(|row| from_json(row, "json")).collect()
    }

    /// Each replaces an earlier one with the same `id` and `through`.
    pub async fn accept(&self, snapshot: &Snapshot, cluster: &Cluster, all: &[Acceptance]) -> Result<(), StoreError> {
        let ((name, uid), mut transaction) = (owner(snapshot, cluster), self.0.begin_with(WRITE).await?);
        for one in all {
            let insert = sqlx::query("INSERT OR REPLACE INTO acceptance VALUES (?, ?, ?, ?, ?)").bind(name).bind(&uid);
            insert.bind(&one.id).bind(as_set(&one.through)).bind(to_json(one)).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Says whether there was such an acceptance.
    pub async fn withdraw(
        &self,
        snapshot: &Snapshot,
        cluster: &Cluster,
        id: &str,
        through: &[Name],
    ) -> Result<bool, StoreError> {
        let (name, uid) = owner(snapshot, cluster);
        let delete =
            sqlx::query("DELETE FROM acceptance WHERE cluster = ? AND cluster_uid = ? AND risk = ? AND through = ?");
        let deleted = delete.bind(name).bind(uid).bind(id).bind(as_set(through)).execute(&self.0).await?;
        Ok(deleted.rows_affected() > 0)
    }
}

/// The cluster's name, or else the uid of `kube-system`, which lasts as long as the cluster does.
fn owner<'a>(snapshot: &'a Snapshot, cluster: &Cluster) -> (&'a str, String) {
    let namespace = cluster.find(Kind::Namespace, "", "kube-system").filter(|_| snapshot.cluster.is_none());
    let namespace = namespace.map(|id| cluster.objects[id].to_value()).unwrap_or_default();
    let uid = namespace["metadata"]["uid"].as_str().unwrap_or_default();
    (snapshot.cluster.as_deref().unwrap_or_default(), uid.to_owned())
}

fn as_set(names: &[Name]) -> String {
    to_json(&names.iter().collect::<BTreeSet<_>>())
}
