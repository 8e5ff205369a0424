-- SQLite leaves the bytes of deleted rows in the file and in its log. A row here says that such bytes are still to be
-- erased, so that an erasure which is interrupted is finished later.
CREATE TABLE pending_erasure (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The file has been rebuilt, and only the log is still to be emptied.
    vacuumed INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Earlier releases erased nothing, so any file that has ever had a snapshot may hold such bytes.
INSERT INTO pending_erasure (vacuumed) SELECT 0 FROM sqlite_sequence WHERE name = 'snapshot' AND seq > 0;
