/*
 * Cursor's own deletion leaves a chat's restore points and diffs behind. They are orphans only when
 * nothing else of the chat is there: a list can be lost while the bubbles survive.
 */
#include "convofs/base/error.h"
#include "convofs/sources/row_rules.h"
#include "store.h"

#define AFTER_FAMILY "substr(subject.key, instr(subject.key, ':') + 1)"
#define CHAT "substr(" AFTER_FAMILY ", 1, instr(" AFTER_FAMILY ", ':') - 1)"
#define NOT_NULL " AND typeof(o.value) != 'null'"
#define HAS_NO(keys) " AND NOT EXISTS (SELECT 1 FROM " CHAT_TABLE " o WHERE " keys NOT_NULL ")"

/* clang-format off */
static const char IS_LEFT_BEHIND[] =
    "substr(key, 1, instr(key, ':') - 1) IN ('checkpointId', 'codeBlockDiff',"
    " 'codeBlockPartialInlineDiffFates', 'messageRequestContext', 'ofsContent')"
    " AND " CHAT " != ''"
    HAS_NO("o.key = '" COMPOSER_PREFIX "' || " CHAT)
    HAS_NO("o.key > '" BUBBLE_PREFIX "' || " CHAT " || ':' AND"
           " o.key < '" BUBBLE_PREFIX "' || " CHAT " || ';'");
/* clang-format on */

static const char HAS_NO_HEAD[] =
    " AND NOT EXISTS (SELECT 1 FROM composerHeaders WHERE composerId = " CHAT ")";

static const RowClass LEFT_BEHIND = {"restore points and diffs of deleted chats",
                                     .is_orphan = TRUE};
static const RowClass BLOBS = {"blobs of the models' context",
                               .remedy = "in Cursor, run Developer: GC Agent KV Blobs"};
static const RowClass CONTENTS = {.what = "contents of edited files"};
static const RowClass UNLISTED = {.what = "messages of chats that are not listed"};

gboolean ide_classify_rows(Connection *connection, GArray *rules, GError **error)
{
    if (!connection_has(connection, CHAT_TABLE, "value") &&
        !connection_has(connection, "ItemTable", "value"))
        return error_set(error, EROFS, "its tables are not those of any known Cursor");
    gboolean has_heads = connection_has(connection, "composerHeaders", "composerId");
    const RowRule all[] = {
        {CHAT_TABLE, g_strdup("key GLOB 'agentKv:blob:*'"), &BLOBS, NULL},
        {CHAT_TABLE, g_strdup("key GLOB 'composer.content.*'"), &CONTENTS, NULL},
        {CHAT_TABLE, g_strdup("key GLOB '" BUBBLE_PREFIX "*'"), &UNLISTED, NULL},
        {CHAT_TABLE, g_strconcat(IS_LEFT_BEHIND, has_heads ? HAS_NO_HEAD : "", NULL), &LEFT_BEHIND,
         NULL},
    };
    g_array_append_vals(rules, all, G_N_ELEMENTS(all));
    return TRUE;
}
