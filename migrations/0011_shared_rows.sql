-- Snapshots share what they have in common. The views keep their columns and rows.

DROP VIEW objects;
DROP VIEW vertices;
DROP VIEW findings;
DROP VIEW path_steps;
DROP VIEW edges;
DROP VIEW permissions;
DROP VIEW mappings;

-- 1. Rows that are shared one by one. A snapshot's own row has its place, and the id of its content. Content is deleted
-- with the last row that refers to it.

CREATE TABLE source_file (id INTEGER PRIMARY KEY, name TEXT NOT NULL) STRICT;

INSERT INTO source_file (name) SELECT DISTINCT file FROM object;

ALTER TABLE pod_spec RENAME TO old_pod_spec;

-- What the replicas of a pod have in common.
CREATE TABLE pod_spec (id INTEGER PRIMARY KEY, json TEXT NOT NULL) STRICT;

INSERT INTO pod_spec (json)
SELECT DISTINCT json FROM old_pod_spec WHERE (snapshot_id, id) IN (SELECT snapshot_id, pod_spec_id FROM object);

CREATE TABLE object_content (
    id INTEGER PRIMARY KEY,
    api_group TEXT NOT NULL,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    token_volume TEXT,
    template_changed INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;

INSERT INTO object_content (api_group, kind, namespace, name, token_volume, template_changed, json)
SELECT DISTINCT api_group, kind, namespace, name, token_volume, template_changed, json FROM object;

ALTER TABLE object RENAME TO old_object;

CREATE TABLE object (
    snapshot_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    pod_spec_id INTEGER,
    content_id INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, id)
) STRICT, WITHOUT ROWID;

-- These indexes serve the migration alone.
CREATE INDEX file_by_name ON source_file (name);
CREATE INDEX spec_by_json ON pod_spec (json);
CREATE INDEX object_by_name ON object_content (name, namespace, kind);

INSERT INTO object
SELECT o.snapshot_id, o.id, (SELECT id FROM source_file WHERE name = o.file), o.line,
    (SELECT p.id FROM old_pod_spec old CROSS JOIN pod_spec p ON p.json = old.json
        WHERE old.snapshot_id = o.snapshot_id AND old.id = o.pod_spec_id),
    (SELECT id FROM object_content c
        WHERE (c.name, c.namespace, c.kind, c.api_group, c.token_volume, c.template_changed, c.json)
            IS (o.name, o.namespace, o.kind, o.api_group, o.token_volume, o.template_changed, o.json))
FROM old_object o;

DROP INDEX file_by_name;
DROP INDEX spec_by_json;
DROP INDEX object_by_name;
DROP TABLE old_object;
DROP TABLE old_pod_spec;

CREATE TABLE vertex_content (
    id INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    label TEXT,
    name TEXT,
    technique TEXT,
    variant TEXT,
    depends_on TEXT
) STRICT;

INSERT INTO vertex_content (type, label, name, technique, variant, depends_on)
SELECT DISTINCT type, label, name, technique, variant, depends_on FROM vertex;

ALTER TABLE vertex RENAME TO old_vertex;

CREATE TABLE vertex (
    snapshot_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    content_id INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX vertex_by_label ON vertex_content (label, technique, variant);

INSERT INTO vertex
SELECT v.snapshot_id, v.id, (
    SELECT id FROM vertex_content c
    WHERE (c.label, c.technique, c.variant, c.type, c.name, c.depends_on)
        IS (v.label, v.technique, v.variant, v.type, v.name, v.depends_on)
)
FROM old_vertex v;

DROP INDEX vertex_by_label;
DROP TABLE old_vertex;

CREATE TABLE finding_content (
    id INTEGER PRIMARY KEY,
    finding_id TEXT NOT NULL,
    check_id TEXT NOT NULL,
    severity TEXT NOT NULL,
    subject TEXT NOT NULL,
    combined INTEGER NOT NULL,
    split INTEGER NOT NULL,
    contributors TEXT NOT NULL,
    evidence TEXT NOT NULL
) STRICT;

INSERT INTO finding_content (finding_id, check_id, severity, subject, combined, split, contributors, evidence)
SELECT DISTINCT id, check_id, severity, subject, combined, split, contributors, evidence FROM finding;

ALTER TABLE finding RENAME TO old_finding;

CREATE TABLE finding (
    snapshot_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    content_id INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, position)
) STRICT, WITHOUT ROWID;

CREATE INDEX finding_by_id ON finding_content (finding_id);

INSERT INTO finding
SELECT f.snapshot_id, f.position, (
    SELECT id FROM finding_content c
    WHERE (c.finding_id, c.check_id, c.severity, c.subject, c.combined, c.split, c.contributors, c.evidence)
        = (f.id, f.check_id, f.severity, f.subject, f.combined, f.split, f.contributors, f.evidence)
)
FROM old_finding f;

DROP INDEX finding_by_id;
DROP TABLE old_finding;

CREATE TABLE path_step_content (
    id INTEGER PRIMARY KEY,
    technique TEXT NOT NULL,
    variant TEXT NOT NULL,
    actor TEXT NOT NULL,
    status TEXT NOT NULL,
    summary TEXT NOT NULL,
    yields TEXT,
    needs TEXT NOT NULL
) STRICT;

INSERT INTO path_step_content (technique, variant, actor, status, summary, yields, needs)
SELECT DISTINCT technique, variant, actor, status, summary, yields, needs FROM path_step;

ALTER TABLE path_step RENAME TO old_path_step;

CREATE TABLE path_step (
    snapshot_id INTEGER NOT NULL,
    path INTEGER NOT NULL,
    position INTEGER NOT NULL,
    content_id INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, path, position)
) STRICT, WITHOUT ROWID;

CREATE INDEX step_by_summary ON path_step_content (summary, actor);

INSERT INTO path_step
SELECT p.snapshot_id, p.path, p.position, (
    SELECT id FROM path_step_content c
    WHERE (c.summary, c.actor, c.technique, c.variant, c.status, c.yields, c.needs)
        IS (p.summary, p.actor, p.technique, p.variant, p.status, p.yields, p.needs)
)
FROM old_path_step p;

DROP INDEX step_by_summary;
DROP TABLE old_path_step;

-- 2. Rows that are shared as a whole set, since they are too short to share one by one, or are looked up by their own
-- columns. A snapshot names each of its sets, with the SHA-256 of its rows. The stored ones have none, and keep sets of
-- their own until their results are derived again.

ALTER TABLE snapshot ADD COLUMN edge_set INTEGER;
ALTER TABLE snapshot ADD COLUMN edge_digest BLOB;
ALTER TABLE snapshot ADD COLUMN permission_set INTEGER;
ALTER TABLE snapshot ADD COLUMN permission_digest BLOB;
ALTER TABLE snapshot ADD COLUMN mapping_set INTEGER;
ALTER TABLE snapshot ADD COLUMN mapping_digest BLOB;

UPDATE snapshot SET edge_set = id, permission_set = id, mapping_set = id;

ALTER TABLE edge RENAME COLUMN snapshot_id TO set_id;
ALTER TABLE membership RENAME COLUMN snapshot_id TO set_id;
ALTER TABLE bound_role RENAME COLUMN snapshot_id TO set_id;
ALTER TABLE role_rule RENAME COLUMN snapshot_id TO set_id;
ALTER TABLE mapping RENAME COLUMN snapshot_id TO set_id;

-- 3. The views.

CREATE VIEW objects AS
SELECT s.name AS snapshot, c.api_group, c.kind, c.namespace, c.name, f.name AS file, o.line,
    CASE WHEN p.json IS NULL THEN c.json ELSE json_patch(
        c.json,
        '{"spec":' || replace(p.json, '"kube-api-access"', '"' || coalesce(c.token_volume, 'kube-api-access') || '"') || '}'
    ) END AS json
FROM object o
JOIN snapshot s ON s.id = o.snapshot_id
JOIN object_content c ON c.id = o.content_id
JOIN source_file f ON f.id = o.file_id
LEFT JOIN pod_spec p ON p.id = o.pod_spec_id;

CREATE VIEW vertices AS
SELECT s.name AS snapshot, v.id, c.type, c.label, c.name, c.technique, c.variant, c.depends_on
FROM vertex v JOIN snapshot s ON s.id = v.snapshot_id JOIN vertex_content c ON c.id = v.content_id;

CREATE VIEW findings AS
SELECT s.name AS snapshot, c.finding_id AS id, c.check_id, c.severity, c.subject, c.combined, c.split, c.contributors,
    c.evidence
FROM finding f JOIN snapshot s ON s.id = f.snapshot_id JOIN finding_content c ON c.id = f.content_id;

CREATE VIEW path_steps AS
SELECT s.name AS snapshot, p.path, p.position, c.technique, c.variant, c.actor, c.status, c.summary, c.yields, c.needs
FROM path_step p JOIN snapshot s ON s.id = p.snapshot_id JOIN path_step_content c ON c.id = p.content_id;

CREATE VIEW edges AS
SELECT s.name AS snapshot, e.source, e.target FROM snapshot s JOIN edge e ON e.set_id = s.edge_set;

CREATE VIEW permissions AS
SELECT s.name AS snapshot, m.subject, b.namespace, v.value AS verb, g.value AS api_group, x.value AS resource,
    r.resource_names, b.role, r.aggregated_from, b.binding, nullif(m.holder, m.subject) AS through
FROM snapshot s
JOIN membership m ON m.set_id = s.permission_set
JOIN bound_role b ON b.set_id = s.permission_set AND b.holder = m.holder
JOIN role_rule r ON r.set_id = s.permission_set AND r.role_id = b.role_id,
    json_each(r.resources) x, json_each(r.verbs) v, json_each(r.api_groups) g
WHERE b.namespace IS NULL OR x.value NOT IN (SELECT value FROM json_each(r.cluster_scoped));

CREATE VIEW mappings AS
SELECT s.name AS snapshot, m.id, m.entry FROM snapshot s JOIN mapping m ON m.set_id = s.mapping_set;

-- The file is rebuilt, which gives back the space of the old tables.
INSERT INTO pending_erasure (vacuumed) SELECT 0 WHERE EXISTS (SELECT 1 FROM snapshot);
