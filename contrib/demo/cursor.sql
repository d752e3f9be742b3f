-- A made-up history in the format of Cursor's state.vscdb: the tables, the conversations, then the
-- rows that Cursor would store for them.

CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);

CREATE TEMP TABLE chat (name, id, directory, title, created);
INSERT INTO chat VALUES
    ('login', '5d0c7a52-31be-4f0e-9a44-6b1f20c8e901', '/home/demo/shop-api', 'Fix login redirect',
     unixepoch('2026-11-10 16:25')),
    ('theme', 'b8e4f6d3-7c19-4a85-8d27-03a9e5c4f702', '/home/demo/storefront',
     'Dark mode flashes white', unixepoch('2026-11-17 11:08'));

-- `kind` is user, thinking, text, or the name of a tool, whose `body` is its parameters.
CREATE TEMP TABLE script (chat, kind, body, result);

INSERT INTO script VALUES
('login', 'user', 'After signing in, people land on / instead of the page they asked for.', NULL),
('login', 'thinking', 'The target is lost somewhere between the guard and the callback.', NULL),
('login', 'read_file_v2', '{"targetFile": "src/auth.js"}', json_object('contents',
'await req.session.regenerate();
res.redirect(req.session.returnTo ?? "/");')),
('login', 'edit_file_v2', '{"relativeWorkspacePath": "src/auth.js"}',
'{"resultForModel": "The file was updated."}'),
('login', 'text', '`regenerate()` empties the session, and `returnTo` with it. I now read it first:

```js
const target = req.session.returnTo ?? "/";
await req.session.regenerate();
res.redirect(target);
```', NULL),
('login', 'user', 'Now the browser says connection refused.', NULL),
('login', 'run_terminal_command_v2', '{"command": "npm start"}', json_object('exitCodeV2', 1,
'output', 'src/auth.js:31
SyntaxError: Identifier ''target'' has already been declared')),
('login', 'edit_file_v2', '{"relativeWorkspacePath": "src/auth.js"}',
'{"resultForModel": "The file was updated."}'),
('login', 'run_terminal_command_v2', '{"command": "npm test -- auth"}',
'{"exitCodeV2": 0, "output": "Tests: 6 passed, 6 total"}'),
('login', 'text', 'My mistake: that function already had a `target`, so the server never started.
I renamed mine to `returnTo`, and the tests pass.', NULL);

INSERT INTO script VALUES
('theme', 'user', 'In dark mode every page flashes white for a moment as it loads.', NULL),
('theme', 'thinking', 'A theme chosen in an effect arrives after the first paint.', NULL),
('theme', 'read_file_v2', '{"targetFile": "src/Theme.tsx"}', json_object('contents',
'useEffect(() => {
  document.documentElement.dataset.theme = localStorage.theme;
}, []);')),
('theme', 'edit_file_v2', '{"relativeWorkspacePath": "index.html"}',
'{"resultForModel": "The file was updated."}'),
('theme', 'text', 'The theme was set in `useEffect`, which runs after the browser has painted once.
A one-line script in `<head>` now sets it before anything is drawn.', NULL);

-- Each line of the script becomes a bubble, ten seconds after the one before.
CREATE TEMP VIEW bubble AS
SELECT script.*, id AS chat_id, printf('bubble-%02d', script.rowid) AS id,
    iif(kind = 'user', 1, 2) AS type,
    created + 10 * row_number() OVER (PARTITION BY chat ORDER BY script.rowid) AS time
FROM script JOIN chat ON name = chat ORDER BY script.rowid;

INSERT INTO cursorDiskKV
SELECT printf('bubbleId:%s:%s', chat_id, id), json_patch(
    json_object('bubbleId', id, 'type', type, 'text', '',
        'createdAt', strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch')),
    CASE
    WHEN kind IN ('user', 'text') THEN json_object('text', body)
    WHEN kind = 'thinking' THEN json_object(
        'capabilityType', 30, 'thinking', json_object('text', body))
    ELSE json_object('capabilityType', 15, 'toolFormerData', json_object(
        'name', kind, 'toolCallId', id, 'status', 'completed', 'params', body, 'result', result))
    END)
FROM bubble;

INSERT INTO cursorDiskKV
SELECT 'composerData:' || chat.id, json_object(
    'composerId', chat.id, 'name', title, 'status', 'completed',
    'createdAt', created * 1000, 'lastUpdatedAt', max(time) * 1000,
    'modelConfig', json_object('modelName', 'demo-large'),
    'workspaceIdentifier', json_object('uri', json_object('scheme', 'file', 'path', directory)),
    'fullConversationHeadersOnly',
    json_group_array(json_object('bubbleId', bubble.id, 'type', type)))
FROM bubble JOIN chat ON chat.id = chat_id GROUP BY chat.id;
