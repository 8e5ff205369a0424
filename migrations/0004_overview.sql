-- What a snapshot's first page shows, so that it need not wait for the analysis.
CREATE TABLE overview (
    snapshot_id INTEGER PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;

-- The stored snapshots have none yet, and get theirs when their results are derived again.
UPDATE snapshot SET analysis_version = 0;

-- The rules by which its objects were redacted.
ALTER TABLE snapshot ADD COLUMN redaction_version INTEGER NOT NULL DEFAULT 0;
