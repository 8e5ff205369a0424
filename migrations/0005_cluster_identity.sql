-- A cluster is identified by the uid of its `kube-system` namespace, and its name is a label. A row without a uid is
-- known by its name alone. A row with neither belongs to one snapshot, which is related to no other.
CREATE TABLE cluster (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT UNIQUE,
    name TEXT,
    -- For this migration only: the snapshot that a row with neither was made for.
    only_snapshot INTEGER
) STRICT;

ALTER TABLE snapshot ADD COLUMN cluster_id INTEGER NOT NULL DEFAULT 0;
-- The uid in the snapshot's own objects. A snapshot without one can still be filed under a cluster that has one.
ALTER TABLE snapshot ADD COLUMN kube_system_uid TEXT;

UPDATE snapshot SET kube_system_uid = (
    SELECT nullif(json ->> '$.metadata.uid', '') FROM object
    WHERE snapshot_id = snapshot.id AND api_group = '' AND kind = 'Namespace' AND object.name = 'kube-system'
        AND json_valid(json) AND json_type(json, '$.metadata.uid') = 'text'
);

-- 1. Clusters with a uid. Each takes the name that was given to it last.

INSERT INTO cluster (uid)
SELECT kube_system_uid FROM snapshot WHERE kube_system_uid IS NOT NULL
UNION
SELECT cluster_uid FROM acceptance WHERE cluster_uid != '';

UPDATE snapshot SET cluster_id = (SELECT id FROM cluster WHERE uid = kube_system_uid) WHERE kube_system_uid IS NOT NULL;

UPDATE cluster SET name = (
    SELECT snapshot.cluster FROM snapshot WHERE cluster_id = cluster.id AND snapshot.cluster IS NOT NULL
    ORDER BY snapshot.id DESC LIMIT 1
);

-- 2. Names that come without a uid: those of snapshots, and those of acceptances whose snapshots were all deleted.
-- Such a name means the one cluster with a uid that was filed under it. Otherwise it is a cluster of its own.

CREATE TABLE bare_name (name TEXT PRIMARY KEY COLLATE NOCASE, cluster_id INTEGER) STRICT;

INSERT OR IGNORE INTO bare_name (name)
SELECT cluster FROM snapshot WHERE cluster IS NOT NULL AND kube_system_uid IS NULL ORDER BY id DESC;

INSERT OR IGNORE INTO bare_name (name)
SELECT cluster FROM acceptance
WHERE cluster != '' AND cluster NOT IN (SELECT cluster FROM snapshot WHERE cluster IS NOT NULL);

UPDATE bare_name SET cluster_id = (
    SELECT min(snapshot.cluster_id) FROM snapshot WHERE kube_system_uid IS NOT NULL AND bare_name.name = snapshot.cluster
    HAVING count(DISTINCT snapshot.cluster_id) = 1
);

INSERT INTO cluster (name) SELECT name FROM bare_name WHERE cluster_id IS NULL;

UPDATE bare_name SET cluster_id = (SELECT id FROM cluster WHERE uid IS NULL AND bare_name.name = cluster.name)
WHERE cluster_id IS NULL;

UPDATE snapshot SET cluster_id = (SELECT bare_name.cluster_id FROM bare_name WHERE bare_name.name = snapshot.cluster)
WHERE kube_system_uid IS NULL AND cluster IS NOT NULL;

-- 3. Snapshots with neither.

INSERT INTO cluster (only_snapshot) SELECT id FROM snapshot WHERE kube_system_uid IS NULL AND cluster IS NULL;

UPDATE snapshot SET cluster_id = cluster.id FROM cluster WHERE only_snapshot = snapshot.id;

-- 4. Acceptances. Each goes to every cluster that has a snapshot to which it applied. When two lists become one, they
-- may both have an entry for a risk. Both entries are kept, so the whole entry is part of the key.

CREATE TABLE cluster_acceptance (
    cluster_id INTEGER NOT NULL,
    risk TEXT NOT NULL,
    through TEXT NOT NULL,
    -- The whole of it, as in a file of accepted risks.
    json TEXT NOT NULL,
    PRIMARY KEY (cluster_id, risk, through, json)
) STRICT;

-- Kept under a uid.
INSERT OR IGNORE INTO cluster_acceptance
SELECT c.id, a.risk, a.through, a.json FROM acceptance a JOIN cluster c ON c.uid = a.cluster_uid;

-- Kept under a name.
INSERT OR IGNORE INTO cluster_acceptance
SELECT s.cluster_id, a.risk, a.through, a.json
FROM acceptance a JOIN (SELECT DISTINCT cluster, cluster_id FROM snapshot) s ON s.cluster = a.cluster;

-- Kept under a name whose snapshots were all deleted.
INSERT OR IGNORE INTO cluster_acceptance
SELECT b.cluster_id, a.risk, a.through, a.json FROM acceptance a JOIN bare_name b ON b.name = a.cluster
WHERE a.cluster NOT IN (SELECT cluster FROM snapshot WHERE cluster IS NOT NULL);

-- Kept in the list that all snapshots with neither shared. If none of those is left, the list gets a name, so that
-- a snapshot can be filed under it.
INSERT INTO cluster (name, only_snapshot)
SELECT 'unnamed-0.1.0', 0
WHERE EXISTS (SELECT 1 FROM acceptance WHERE cluster = '' AND cluster_uid = '')
    AND NOT EXISTS (SELECT 1 FROM cluster WHERE only_snapshot IS NOT NULL);

INSERT OR IGNORE INTO cluster_acceptance
SELECT c.id, a.risk, a.through, a.json FROM acceptance a JOIN cluster c ON c.only_snapshot IS NOT NULL
WHERE a.cluster = '' AND a.cluster_uid = '';

-- 5. The views keep their columns.

DROP VIEW snapshots;
DROP VIEW accepted_risks;
DROP TABLE acceptance;
DROP TABLE bare_name;
ALTER TABLE cluster_acceptance RENAME TO acceptance;
ALTER TABLE cluster DROP COLUMN only_snapshot;
ALTER TABLE snapshot DROP COLUMN cluster;

CREATE VIEW snapshots AS
SELECT s.id, s.name, s.imported_at, s.digest, s.server_version, c.name AS cluster
FROM snapshot s JOIN cluster c ON c.id = s.cluster_id;

CREATE VIEW accepted_risks AS
SELECT c.name AS cluster, risk AS id, through, json ->> 'status' AS status, json ->> 'reason' AS reason,
    json ->> 'approver' AS approver, json ->> 'expires' AS expires
FROM acceptance JOIN cluster c ON c.id = cluster_id;

CREATE VIEW snapshot_clusters AS
SELECT s.name AS snapshot, c.id AS cluster_id, c.uid AS cluster_uid, c.name AS cluster
FROM snapshot s JOIN cluster c ON c.id = s.cluster_id;
