-- What a snapshot shows and what it is missing, by which a trend knows whether two snapshots can be compared. It is
-- filled in when the snapshot's results are derived again.
ALTER TABLE snapshot ADD COLUMN coverage TEXT NOT NULL DEFAULT '{}';

-- Earlier releases only warned of an empty file and of one page of a list. Each such snapshot gets the record that an
-- import now writes, which makes it incomplete.
WITH unread (snapshot_id, file, reason) AS (
    SELECT s.id, replace(w.value, ': skipped, as it is empty', ''), 'empty'
    FROM snapshot s, json_each(iif(json_valid(s.warnings), s.warnings, '[]')) w
    WHERE w.value LIKE '%: skipped, as it is empty'
    UNION
    SELECT s.id, substr(w.value, 1, instr(w.value, ', line ') - 1), 'one-page'
    FROM snapshot s, json_each(iif(json_valid(s.warnings), s.warnings, '[]')) w
    WHERE w.value LIKE '%, line %: the list is one page of several, so give the others too'
)
INSERT INTO object (snapshot_id, id, api_group, kind, namespace, name, file, line, json, template_changed)
SELECT
    snapshot_id,
    (SELECT coalesce(max(id) + 1, 0) FROM object WHERE object.snapshot_id = unread.snapshot_id),
    'kubereach', 'Collection', '', 'Unread', min(file), 1,
    json_object(
        'apiVersion', 'kubereach/v1',
        'kind', 'Collection',
        'metadata', json_object('name', 'Unread'),
        'unread', json_group_array(json_object('file', file, 'reason', reason))
    ),
    0
FROM unread GROUP BY snapshot_id;
