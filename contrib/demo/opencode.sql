-- A made-up history in OpenCode 2's format: the tables, the conversations, then the rows that
-- OpenCode would store for them.

CREATE TABLE project (
    id TEXT PRIMARY KEY, worktree TEXT NOT NULL, vcs TEXT, name TEXT, sandboxes TEXT DEFAULT '[]');
CREATE TABLE session_v2 (
    id TEXT PRIMARY KEY, project_id TEXT NOT NULL REFERENCES project ON DELETE CASCADE,
    parent_id TEXT, fork_session_id TEXT, directory TEXT NOT NULL, title TEXT,
    version TEXT DEFAULT '2.2.5', revert TEXT, time_created INTEGER NOT NULL, time_updated INTEGER,
    time_compacting INTEGER, time_archived INTEGER, time_suspended INTEGER);
CREATE TABLE session_message (
    id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES session_v2 ON DELETE CASCADE,
    type TEXT NOT NULL, seq INTEGER NOT NULL, time_created INTEGER NOT NULL,
    time_updated INTEGER NOT NULL, data TEXT NOT NULL, UNIQUE (session_id, seq));
CREATE TABLE event_sequence (aggregate_id TEXT PRIMARY KEY, seq INTEGER NOT NULL, owner_id TEXT);

INSERT INTO project (id, worktree, vcs) VALUES
    ('shop', '/home/demo/shop-api', 'git'),
    ('invoices', '/home/demo/invoices', 'git');

INSERT INTO session_v2 (id, project_id, parent_id, directory, title, time_created) VALUES
    ('ses_tests', 'shop', NULL, '/home/demo/shop-api', 'Integration tests fail in CI',
     unixepoch('2026-11-09 09:12') * 1000),
    ('ses_hooks', 'shop', NULL, '/home/demo/shop-api', 'Payment webhooks drop at night',
     unixepoch('2026-11-12 14:03') * 1000),
    ('ses_audit', 'shop', 'ses_hooks', '/home/demo/shop-api', 'Audit the webhook handler',
     unixepoch('2026-11-12 14:04') * 1000),
    ('ses_tax', 'invoices', NULL, '/home/demo/invoices', '消費税の端数処理',
     unixepoch('2026-11-16 01:40') * 1000);

-- `kind` is user, reasoning, text, compaction, failure, or the name of a tool, whose `body` is its
-- input. `extra` is a prompt's files or a tool's metadata.
CREATE TEMP TABLE script (session, kind, body, output, extra);

INSERT INTO script VALUES
('ses_tests', 'user', 'The integration tests pass on my laptop, but about one CI run in three stops
with "connection refused". Can you find out why?', NULL, NULL),
('ses_tests', 'reasoning', 'Failing only sometimes, and only in CI, suggests a race at start-up.
The compose file will show what the tests wait for.', NULL, NULL),
('ses_tests', 'read', '{"path": "compose.yaml"}', 'services:
  db:
    image: postgres:16
  tests:
    build: .
    depends_on: [db]', NULL),
('ses_tests', 'shell', '{"command": "docker compose down -v && docker compose run tests"}',
'Error: connect ECONNREFUSED 172.18.0.2:5432
    at TCPConnectWrap.afterConnect (node:net:1611:16)
Tests: 14 failed, 14 total', '{"exit": 1}'),
('ses_tests', 'text', 'It fails here too once the volume is gone. `depends_on` waits for the
container to start, not for Postgres to listen. Your laptop keeps its data between runs, so it wins
the race. CI runs `initdb` every time, and the first test gets connection refused.', NULL, NULL),
('ses_tests', 'user', 'Fix it, and please no sleep.', NULL, NULL),
('ses_tests', 'edit', '{"path": "compose.yaml", "oldString": "image: postgres:16",
  "newString": "image: postgres:16\n    healthcheck: {test: pg_isready -h db, interval: 1s}"}',
'Edited compose.yaml (1 replacement)', NULL),
('ses_tests', 'edit', '{"path": "compose.yaml", "oldString": "depends_on: [db]",
  "newString": "depends_on:\n      db: {condition: service_healthy}"}',
'Edited compose.yaml (1 replacement)', NULL),
('ses_tests', 'shell', '{"command": "docker compose down -v && docker compose run tests"}',
'Tests: 14 passed, 14 total', '{"exit": 0}'),
('ses_tests', 'text', 'The tests now wait until the database is healthy:

```yaml
depends_on:
  db: {condition: service_healthy}
```

The check goes over TCP on purpose: during `initdb` a temporary server answers on the Unix socket.
All 14 tests pass from an empty volume.', NULL, NULL);

INSERT INTO script VALUES
('ses_hooks', 'user', 'Payment webhooks fail every night around 02:00. The chart shows errors by the
hour.', NULL, '[{"name": "errors.png", "mime": "image/png", "data": "'
        || 'iVBORw0KGgoAAAANSUhEUgAAAGAAAAAgAQAAAADFu0D5AAAAJ0lEQVR42mP4jwQYsHAacXEaUTmN'
        || 'oxwcnEYEB8wE8Rr/MzQiAdwcADKZRHzaPA3mAAAAAElFTkSuQmCC' || '"}]'),
('ses_hooks', 'shell', '{"command": "grep -h webhook logs/*.log | tail -n 3"}',
'02:00:41 webhook evt_8841 failed: read ECONNRESET
02:07:13 webhook evt_8842 failed: read ECONNRESET
02:19:55 webhook evt_8843 failed: read ECONNRESET', '{"exit": 0}'),
('ses_hooks', 'reasoning', 'Traffic is thin at night, so pooled sockets sit idle until the proxy
drops them. Retrying would help, but only if handling an event twice is harmless.', NULL, NULL),
('ses_hooks', 'subagent', '{"agent": "explore", "description": "Audit the webhook handler",
  "prompt": "Is it safe to deliver the same payment event twice?"}',
'Yes. Events are recorded under a unique key before any charge is applied.',
'{"sessionID": "ses_audit"}'),
('ses_hooks', 'text', 'The proxy closes sockets after 60 idle seconds, while our pool keeps them for
five minutes. By day none is idle that long. The handler is idempotent, so a retry is safe too.',
NULL, NULL),
('ses_hooks', 'compaction', '## Objective
- Stop the nightly webhook failures.

## Findings
- The pool keeps idle sockets for 300 s, and the proxy closes them at 60 s.
- The handler is idempotent.', NULL, NULL),
('ses_hooks', 'user', 'Lower the timeout, then.', NULL, NULL),
('ses_hooks', 'failure', 'The model is overloaded. Try again in a moment.', NULL, NULL),
('ses_hooks', 'user', 'Try again.', NULL, NULL),
('ses_hooks', 'edit', '{"path": "src/http.js", "oldString": "keepAliveTimeout: 300_000",
  "newString": "keepAliveTimeout: 50_000"}', 'Edited src/http.js (1 replacement)', NULL),
('ses_hooks', 'text', 'Idle sockets now close after 50 seconds, ten before the proxy would.',
NULL, NULL);

INSERT INTO script VALUES
('ses_audit', 'user', 'Is it safe to deliver the same payment event twice?', NULL, NULL),
('ses_audit', 'read', '{"path": "src/webhooks.js"}',
'const fresh = await events.insertIfAbsent(event.id);
if (fresh) await applyCharge(event);', NULL),
('ses_audit', 'text', 'Yes. Events are recorded under a unique key before any charge is applied.',
NULL, NULL);

INSERT INTO script VALUES
('ses_tax', 'user', '請求書の消費税が会計ソフトと1円ずれます。原因を調べて直してください。', NULL, NULL),
('ses_tax', 'reasoning', '1円の差なら端数処理の位置が怪しい。明細ごとに丸めていないか確認する。', NULL, NULL),
('ses_tax', 'read', '{"path": "invoice/tax.py"}', 'def tax(lines, percent):
    return sum(line.amount * percent // 100 for line in lines)', NULL),
('ses_tax', 'edit', '{"path": "invoice/tax.py",
  "oldString": "sum(line.amount * percent // 100 for line in lines)",
  "newString": "sum(line.amount for line in lines) * percent // 100"}',
'Edited invoice/tax.py (1 replacement)', NULL),
('ses_tax', 'shell', '{"command": "pytest -q"}', '23 passed in 0.41s', '{"exit": 0}'),
('ses_tax', 'text', '明細ごとに切り捨てていたのが原因です。税率ごとに合計してから、1回だけ切り捨てるように直しました。

| 105円 × 3行 | 消費税 |
|---|---|
| 修正前 | 30円 |
| 修正後 | 31円 |', NULL, NULL);

-- Each line of the script becomes a message, ten seconds after the one before.
WITH numbered AS (
    SELECT *, row_number() OVER (PARTITION BY session ORDER BY rowid) AS seq FROM script
), timed AS (
    SELECT numbered.*, time_created + seq * 10000 AS time
    FROM numbered JOIN session_v2 ON id = session
)
INSERT INTO session_message
SELECT printf('msg_%s_%02d', substr(session, 5), seq), session,
    iif(kind IN ('user', 'compaction'), kind, 'assistant'), seq, time, time,
    CASE kind
    WHEN 'user' THEN json_object(
        'time', json_object('created', time), 'text', body, 'files', json(ifnull(extra, '[]')))
    WHEN 'compaction' THEN json_object(
        'time', json_object('created', time), 'status', 'completed', 'reason', 'manual',
        'summary', body)
    ELSE json_patch(
        json_object(
            'time', json_object('created', time, 'completed', time), 'agent', 'build',
            'model', json_object('providerID', 'demo', 'id', 'demo-large')),
        CASE
        WHEN kind = 'failure' THEN json_object(
            'content', json_array(), 'finish', 'error', 'error', json_object('message', body))
        WHEN kind IN ('text', 'reasoning') THEN json_object(
            'content', json_array(json_object('type', kind, 'text', body)),
            'finish', iif(kind = 'text', 'stop', 'tool-calls'))
        ELSE json_object('finish', 'tool-calls', 'content', json_array(json_object(
            'type', 'tool', 'id', 'call_' || seq, 'name', kind, 'state', json_object(
                'status', 'completed', 'input', json(body), 'metadata', json(ifnull(extra, '{}')),
                'content', json_array(json_object('type', 'text', 'text', output))))))
        END)
    END
FROM timed;

UPDATE session_v2
SET time_updated = (SELECT max(time_updated) FROM session_message WHERE session_id = session_v2.id);
INSERT INTO event_sequence SELECT session_id, max(seq), NULL FROM session_message GROUP BY 1;
