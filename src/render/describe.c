#include "convofs/render/describe.h"

#include "convofs/base/timestamp.h"

json_t *describe_string(const char *raw)
{
    if (!raw)
        return json_null();
    /* JSON leaves the C1 controls as they are, and `jq -r` would bring back the others. */
    g_autoptr(Arena) arena = arena_new();
    return json_string_nocheck(text_clean(arena, text_of(raw)).data);
}

json_t *describe_time(gint64 time)
{
    if (!time)
        return json_null();
    g_autoptr(GString) text = g_string_new(NULL);
    timestamp_append(text, time, TIMESTAMP_ISO);
    return json_string(text->str);
}

static int append_bytes(const char *bytes, size_t length, void *out)
{
    g_string_append_len(out, bytes, (gssize)length);
    return 0;
}

void describe_append(GString *out, json_t *value, gboolean indented)
{
    json_dump_callback(value, append_bytes, out, indented ? JSON_INDENT(2) : JSON_COMPACT);
    g_string_append_c(out, '\n');
    json_decref(value);
}

static const char *state_word(const Session *session)
{
    if (session->activity == ACTIVITY_RUNNING)
        return "running";
    return session->archived ? "archived" : "idle";
}

json_t *describe_entry(const Entry *entry, const char *mountpoint)
{
    g_autoptr(Session) session = conversation_session(entry->conversation, NULL);
    g_autoptr(GString) path = g_string_new(mountpoint);
    entry_append_path(entry, g_string_append_c(path, '/'));
    json_t *value = json_object();
    json_object_set_new(value, "id", describe_string(entry->id));
    json_object_set_new(value, "agent", describe_string(entry->agent->word));
    json_object_set_new(value, "title", describe_string(entry->title));
    json_object_set_new(value, "workspace", describe_string(entry->workspace->name));
    json_object_set_new(value, "directory", describe_string(entry->directory));
    json_object_set_new(value, "host", describe_string(entry->host));
    json_object_set_new(value, "path", describe_string(path->str));
    json_object_set_new(value, "store", describe_string(session->store->path));
    json_object_set_new(value, "created", describe_time(entry->created));
    json_object_set_new(value, "updated", describe_time(session->updated));
    json_object_set_new(value, "state", describe_string(state_word(session)));
    json_object_set_new(value, "parent", describe_string(entry->parent_id));
    json_object_set_new(value, "forked_from", describe_string(session->forked_from));
    return value;
}

void describe_title_position(Text before, guint32 *line, guint32 *column)
{
    g_autoptr(json_t) string = json_stringn_nocheck(before.data, before.length);
    gsize quoted = json_dumpb(string, NULL, 0, JSON_ENCODE_ANY);
    *line = 4; /* after the brace, the id and the agent */
    *column = (guint32)(strlen("  \"title\": ") + quoted);
}

static json_t *describe_facts(const Layout *layout, FactKind kind)
{
    json_t *list = json_array();
    for (guint i = 0; i < layout->facts->len; i++) {
        const Fact *fact = &g_array_index(layout->facts, Fact, i);
        if (fact->kind == kind)
            json_array_append_new(list, describe_string(fact->text));
    }
    return list;
}

static void set_number(json_t *object, const char *key, gint64 number)
{
    json_object_set_new(object, key, json_integer(number));
}

static json_t *describe_usage(const Usage *usage)
{
    json_t *tokens = json_object();
    set_number(tokens, "input", usage->input);
    set_number(tokens, "output", usage->output);
    set_number(tokens, "reasoning", usage->reasoning);
    set_number(tokens, "cache_read", usage->cache_read);
    set_number(tokens, "cache_write", usage->cache_write);
    return tokens;
}

static json_t *describe_counts(const Entry *entry, const Layout *layout)
{
    guint by_role[ROLE_COMPACTION + 1] = {0};
    guint undone = 0;
    for (guint i = 0; i < layout->messages->len; i++) {
        const Turn *turn = &g_array_index(layout->messages, Message, i).turn;
        (*(turn->undone ? &undone : &by_role[turn->role]))++;
    }
    json_t *counts = json_object();
    set_number(counts, "messages", layout->messages->len);
    set_number(counts, "prompts", by_role[ROLE_USER]);
    set_number(counts, "replies", by_role[ROLE_ASSISTANT]);
    set_number(counts, "compactions", by_role[ROLE_COMPACTION]);
    set_number(counts, "undone", undone);
    set_number(counts, "tool_calls", layout->end.totals.tool_calls);
    set_number(counts, "attachments", layout->end.totals.attachments);
    set_number(counts, "subsessions", entry->children->len);
    set_number(counts, "skipped", layout->end.totals.skips);
    return counts;
}

static void append_shell_word(GString *command, const char *word)
{
    gboolean is_plain =
        word[0] && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./")];
    g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
    g_string_append(command, is_plain ? word : quoted);
}

static json_t *describe_resume(const Entry *entry, const Session *session)
{
    const Source *source = session->store->source;
    /* An id that starts with a dash would be taken for an option. */
    g_auto(GStrv) words =
        source->resume_command && session->id[0] != '-' ? source->resume_command(session) : NULL;
    if (!words)
        return json_null();
    g_autoptr(GString) command = g_string_new(NULL);
    if (entry->directory && entry->directory[0] == '/' && !entry->host) {
        append_shell_word(g_string_append(command, "cd "), entry->directory);
        g_string_append(command, " && ");
    }
    for (char **word = words; *word; word++)
        append_shell_word(g_string_append(command, word == words ? "" : " "), *word);
    return describe_string(command->str);
}

json_t *describe_session(const Entry *entry, const Layout *layout, const char *mountpoint)
{
    json_t *value = describe_entry(entry, mountpoint);
    json_object_set_new(value, "models", describe_facts(layout, FACT_MODEL));
    json_object_set_new(value, "tokens", describe_usage(&layout->end.totals.usage));
    json_object_set_new(value, "counts", describe_counts(entry, layout));
    json_object_set_new(value, "files_read", describe_facts(layout, FACT_FILE_READ));
    json_object_set_new(value, "files_edited", describe_facts(layout, FACT_FILE_EDITED));
    json_object_set_new(value, "resume", describe_resume(entry, layout->session));
    return value;
}

json_t *describe_workspace(const Workspace *workspace)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *directories = json_array();
    json_t *agents = json_object();
    for (guint i = 0; i < workspace->entries->len; i++) {
        const Entry *entry = workspace->entries->pdata[i];
        if (entry->directory && g_hash_table_add(seen, (gpointer)entry->directory))
            json_array_append_new(directories, describe_string(entry->directory));
        const char *agent = entry->agent->word;
        set_number(agents, agent, json_integer_value(json_object_get(agents, agent)) + 1);
    }
    json_t *object = json_object();
    json_object_set_new(object, "name", describe_string(workspace->name));
    json_object_set_new(object, "root", describe_string(workspace->root));
    json_object_set_new(object, "host", describe_string(workspace->host));
    json_object_set_new(object, "directories", directories);
    set_number(object, "sessions", workspace->entries->len);
    json_object_set_new(object, "agents", agents);
    json_object_set_new(object, "updated", describe_time(workspace->updated));
    return object;
}
