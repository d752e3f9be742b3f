/*
 * Gemini CLI keeps each session in tmp/PROJECT/chats/session-*.jsonl, or .json in older releases,
 * and its sub-agents in chats/ID/. The store is that `tmp` directory.
 */
#pragma once

#include "../files/filestore.h"
#include "../files/jsonl.h"

#define GEMINI_PROJECT_ROOT ".project_root"

/*
 * A record's span is a message. Its `partner` is a later update of that message, or the message
 * that answers its tool calls. A reply that needs two partners is two records: its words and its
 * calls.
 */
typedef enum {
    GEMINI_RECORD_MESSAGE,
    GEMINI_RECORD_WORDS,
    GEMINI_RECORD_CALLS, /* its span may be an update */
    GEMINI_RECORD_SUMMARY,
    GEMINI_RECORD_INJECTED, /* only its text is shown */
} GeminiRecordKind;

typedef struct {
    FileStore files;
    GHashTable *tails; /* what gemini_describe() has read of each log */
} GeminiStore;

GHashTable *gemini_tails_new(void);

gboolean gemini_describe(FileStore *store, const FileEntry *file, Session *session, GError **error);
gboolean gemini_outline(Reader *reader, Outline *outline, GError **error);
gboolean gemini_decode(Reader *reader, const Record *record, Step *step, GError **error);

extern const Editing gemini_editing;

/* Adds the tool calls of `message`, whose content is `content`. `partner` may be NULL. */
void gemini_add_tools(Step *step, const Session *session, const Token *message,
                      const Token *content, const Token *partner);

void gemini_declare_holdings(const Store *store, Holdings *holdings);

/* Whether a file is named as the chat of a main session is. */
gboolean gemini_is_main_chat(const char *path);

/* The PROJECT directory that holds a chat, for g_free(); NULL for a file that lies elsewhere. */
char *gemini_project_folder(const char *chat);

/* The directory that such a folder stands for, for g_free(), or NULL. */
char *gemini_project_directory(FileStore *store, const char *folder);

/* Whether the file is in the older form: one JSON document over many lines. */
gboolean gemini_is_document(Fd fd);

/*
 * Visits a document as though it were a log: each message, then the header with no messages in it.
 * The header's span is not one that can be read back. Memory is bounded, whatever the file's size.
 */
gboolean gemini_document_scan(Fd fd, JsonlVisitor visit, gpointer data, GError **error);
