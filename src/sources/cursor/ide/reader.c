#include "bubble.h"
#include "convofs/base/error.h"
#include "order.h"
#include "record.h"
#include "store.h"

typedef struct {
    Reader reader;
    Snapshot *snapshot; /* NULL for a tab */
    Composer *composer; /* opened on demand: decoding a row has no use for it */
    gint64 prompt;      /* the latest that was looked up, and its model */
    char *model;
} IdeReader;

char *ide_database_of(const Session *session)
{
    return session->variant == VARIANT_TAB ? tab_database(session) : g_strdup(session->store->path);
}

Reader *ide_reader_open(const Session *session, GError **error)
{
    const IdeStore *store = (const IdeStore *)session->store;
    Snapshot *snapshot = NULL;
    if (session->variant != VARIANT_TAB && !(snapshot = database_snapshot(store->database, error)))
        return NULL;
    IdeReader *reader = g_new0(IdeReader, 1);
    reader->snapshot = snapshot;
    return &reader->reader;
}

void ide_reader_close(Reader *base)
{
    IdeReader *reader = (IdeReader *)base;
    g_clear_pointer(&reader->composer, composer_free);
    g_clear_pointer(&reader->snapshot, snapshot_end);
    g_free(reader->model);
    g_free(reader);
}

static gboolean open_composer(IdeReader *reader, GError **error)
{
    const Session *session = reader->reader.session;
    if (!reader->composer && session->variant == VARIANT_TAB) {
        g_autofree char *database = tab_database(session);
        reader->composer = composer_open_tab(database, session->id, error);
    } else if (!reader->composer) {
        reader->composer = composer_open(reader->snapshot, session->locator, error);
    }
    return reader->composer != NULL;
}

gboolean ide_outline(Reader *base, Outline *outline, GError **error)
{
    IdeReader *reader = (IdeReader *)base;
    return open_composer(reader, error) && order_outline(reader->composer, TRUE, outline, error);
}

/* A reply does not name its model, but its prompt does. */
static gboolean take_model(IdeReader *reader, const Record *record, Step *step, GError **error)
{
    if (!record->partner.length)
        return TRUE;
    if (!reader->model || reader->prompt != record->partner.offset) {
        GError *failure = NULL;
        const Token *prompt =
            record_prompt(reader->snapshot, reader->composer, record, step->arena, &failure);
        if (failure) {
            g_propagate_error(error, failure);
            return FALSE;
        }
        g_free(reader->model);
        reader->model = g_strdup(bubble_model(step->arena, prompt).data);
        reader->prompt = record->partner.offset;
    }
    step->model = text_copy(step->arena, text_of(reader->model));
    return TRUE;
}

static gboolean decode_bubble(IdeReader *reader, const Record *record, Step *step, GError **error)
{
    gboolean is_embedded = record_kind(record) == RECORD_EMBEDDED;
    if (is_embedded && !open_composer(reader, error))
        return FALSE;
    /* A bubble that cannot be read still holds its message's number. */
    step->role = (Role)record->span.length;
    const Token *bubble = NULL;
    if (!record_bubble(reader->snapshot, reader->composer, record, step->arena, &bubble, error))
        return FALSE;
    if (token_type(bubble) != TOKEN_OBJECT) {
        step_skip(step, "the chat lists a message that is not stored");
        return TRUE;
    }
    const IdeStore *store = (const IdeStore *)reader->reader.session->store;
    bubble_decode(bubble, is_embedded ? composer_call(reader->composer, bubble) : NULL,
                  store->storage, step);
    /* With no role, an injected turn would join the message before it, which may not be undone. */
    if (record->undone && step->role == ROLE_NONE)
        step->role = ROLE_USER;
    return step->model.length || take_model(reader, record, step, error);
}

gboolean ide_decode(Reader *base, const Record *record, Step *step, GError **error)
{
    if (record_kind(record) == RECORD_DAMAGE)
        return error_set(error, EBADMSG, "the order of messages is damaged, so times decide it");
    if (!decode_bubble((IdeReader *)base, record, step, error))
        return FALSE;
    /* A prompt is stored whole, and a tool call says for itself whether it has finished. */
    gboolean is_open = record->kind & RECORD_OPEN;
    step->is_open = is_open && step->role != ROLE_USER;
    for (Part *part = step->parts; part && is_open; part = part->next)
        part->unfinished |=
            part->kind == PART_SKIPPED || (step->is_open && part->kind != PART_TOOL);
    return TRUE;
}
