//! The files of `migrations/`, built into the binary. `sqlx::migrate!` would list them by itself, but its macro has
//! SQLite and tokio compiled a second time.

use std::sync::LazyLock;

use sqlx::SqlStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

/// Each migration's description and SQL. Its version is its place in the list, from 1.
const FILES: &[(&str, &str)] = &[
    ("snapshots", include_str!("../../../migrations/0001_snapshots.sql")),
    ("cluster", include_str!("../../../migrations/0002_cluster.sql")),
    ("accepted risks", include_str!("../../../migrations/0003_accepted_risks.sql")),
    ("overview", include_str!("../../../migrations/0004_overview.sql")),
    ("cluster identity", include_str!("../../../migrations/0005_cluster_identity.sql")),
    ("erasure", include_str!("../../../migrations/0006_erasure.sql")),
    ("coverage", include_str!("../../../migrations/0007_coverage.sql")),
    ("configuration", include_str!("../../../migrations/0008_configuration.sql")),
    ("queries", include_str!("../../../migrations/0009_queries.sql")),
    ("usage", include_str!("../../../migrations/0010_usage.sql")),
    ("shared rows", include_str!("../../../migrations/0011_shared_rows.sql")),
];

pub static MIGRATIONS: LazyLock<Migrator> = LazyLock::new(|| {
    let migrations = (1..).zip(FILES).map(|(version, &(description, sql))| {
        Migration::new(version, description.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    Migrator::with_migrations(migrations.collect())
});

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_list_is_what_sqlx_reads_from_the_folder() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
        let on_disk = Migrator::new(folder).await.unwrap();
        let listed = |migrator: &Migrator| -> Vec<_> {
            migrator.iter().map(|each| (each.version, each.description.clone(), each.checksum.clone())).collect()
        };
        assert_eq!(listed(&MIGRATIONS), listed(&on_disk));
    }
}
