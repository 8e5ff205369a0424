-- The views are the public interface. The tables behind them may change between releases.

CREATE TABLE snapshot (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    imported_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    -- SHA-256 of its redacted objects and its settings.
    digest TEXT NOT NULL,
    server_version TEXT,
    settings TEXT NOT NULL,
    warnings TEXT NOT NULL,
    -- What derived the rows of the tables after `object`, and their totals.
    analysis_version INTEGER NOT NULL DEFAULT 0,
    totals TEXT NOT NULL DEFAULT '{}'
) STRICT;

-- What the replicas of a pod have in common.
CREATE TABLE pod_spec (
    snapshot_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (snapshot_id, id)
) STRICT;

CREATE TABLE object (
    snapshot_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    api_group TEXT NOT NULL,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    json TEXT NOT NULL,
    pod_spec_id INTEGER,
    token_volume TEXT,
    template_changed INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, id)
) STRICT;

CREATE TABLE vertex (
    snapshot_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    type TEXT NOT NULL,
    label TEXT,
    name TEXT,
    technique TEXT,
    variant TEXT,
    depends_on TEXT,
    PRIMARY KEY (snapshot_id, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE edge (
    snapshot_id INTEGER NOT NULL,
    source INTEGER NOT NULL,
    target INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, source, target)
) STRICT, WITHOUT ROWID;

CREATE TABLE finding (
    snapshot_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    check_id TEXT NOT NULL,
    severity TEXT NOT NULL,
    subject TEXT NOT NULL,
    combined INTEGER NOT NULL,
    split INTEGER NOT NULL,
    contributors TEXT NOT NULL,
    evidence TEXT NOT NULL,
    PRIMARY KEY (snapshot_id, position)
) STRICT;

CREATE TABLE exposed (
    snapshot_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    subject TEXT NOT NULL,
    status TEXT NOT NULL,
    standing TEXT NOT NULL,
    cause TEXT NOT NULL,
    path INTEGER NOT NULL,
    accounts INTEGER NOT NULL,
    namespaces INTEGER NOT NULL,
    nodes INTEGER NOT NULL,
    secrets INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE path_step (
    snapshot_id INTEGER NOT NULL,
    path INTEGER NOT NULL,
    position INTEGER NOT NULL,
    technique TEXT NOT NULL,
    variant TEXT NOT NULL,
    actor TEXT NOT NULL,
    status TEXT NOT NULL,
    summary TEXT NOT NULL,
    yields TEXT,
    needs TEXT NOT NULL,
    PRIMARY KEY (snapshot_id, path, position)
) STRICT, WITHOUT ROWID;

CREATE VIEW snapshots AS
SELECT id, name, imported_at, digest, server_version FROM snapshot;

CREATE VIEW objects AS
SELECT s.name AS snapshot, o.api_group, o.kind, o.namespace, o.name, o.file, o.line,
    CASE WHEN p.json IS NULL THEN o.json ELSE json_patch(
        o.json,
        '{"spec":' || replace(p.json, '"kube-api-access"', '"' || coalesce(o.token_volume, 'kube-api-access') || '"') || '}'
    ) END AS json
FROM object o
JOIN snapshot s ON s.id = o.snapshot_id
LEFT JOIN pod_spec p ON p.snapshot_id = o.snapshot_id AND p.id = o.pod_spec_id;

CREATE VIEW vertices AS
SELECT s.name AS snapshot, v.id, v.type, v.label, v.name, v.technique, v.variant, v.depends_on
FROM vertex v JOIN snapshot s ON s.id = v.snapshot_id;

CREATE VIEW edges AS
SELECT s.name AS snapshot, e.source, e.target
FROM edge e JOIN snapshot s ON s.id = e.snapshot_id;

CREATE VIEW findings AS
SELECT s.name AS snapshot, f.id, f.check_id, f.severity, f.subject, f.combined, f.split, f.contributors, f.evidence
FROM finding f JOIN snapshot s ON s.id = f.snapshot_id;

CREATE VIEW exposure AS
SELECT s.name AS snapshot, x.position AS rank, x.subject, x.status, x.standing = 'expected' AS expected, x.standing,
    x.cause, x.path, x.accounts, x.namespaces, x.nodes, x.secrets
FROM exposed x JOIN snapshot s ON s.id = x.snapshot_id;

CREATE VIEW path_steps AS
SELECT s.name AS snapshot, p.path, p.position, p.technique, p.variant, p.actor, p.status, p.summary, p.yields, p.needs
FROM path_step p JOIN snapshot s ON s.id = p.snapshot_id;
