-- Accepted risks belong to a cluster and not to a snapshot, so that they outlast both an import and a deletion.
CREATE TABLE acceptance (
    -- Empty for the snapshots that name no cluster. Those are told apart by the uid of their `kube-system`, if any.
    cluster TEXT NOT NULL,
    cluster_uid TEXT NOT NULL,
    risk TEXT NOT NULL,
    through TEXT NOT NULL,
    -- The whole of it, as in a file of accepted risks.
    json TEXT NOT NULL,
    PRIMARY KEY (cluster, cluster_uid, risk, through)
) STRICT;

CREATE VIEW accepted_risks AS
SELECT nullif(cluster, '') AS cluster, risk AS id, through, json ->> 'status' AS status, json ->> 'reason' AS reason,
    json ->> 'approver' AS approver, json ->> 'expires' AS expires
FROM acceptance;
