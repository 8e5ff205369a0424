-- The name under which the snapshots of one cluster are grouped, if one is known.
ALTER TABLE snapshot ADD COLUMN cluster TEXT;

DROP VIEW snapshots;
CREATE VIEW snapshots AS
SELECT id, name, imported_at, digest, server_version, cluster FROM snapshot;
