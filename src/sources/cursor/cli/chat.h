/*
 * One open store.db. Its blobs are named by their SHA-256 and never change: the agent adds new ones
 * and a new root, and names that root in the one row of `meta`.
 */
#pragma once

#include "../files.h"
#include "convofs/base/database.h"
#include "convofs/base/token.h"
#include "convofs/sources/source.h"

#define BLOB_ID_LENGTH 64

/* A reference in the form that the table uses, hexadecimal. Empty for a malformed one. */
typedef struct {
    char hex[BLOB_ID_LENGTH + 1];
} BlobId;

BlobId blob_id_of(Text reference);

/* There can be thousands of these databases, so each is open only while it is being read. */
typedef struct {
    Reader reader;
    Database *database;
    Snapshot *snapshot;
} Chat;

Chat *chat_open(const char *path, GError **error);
void chat_close(Chat *chat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chat, chat_close)

gboolean chat_has_schema(const Chat *chat);

/* Copies the blob into `arena`. EBADMSG where it is missing. */
gboolean chat_read_blob(Chat *chat, const char *id, Arena *arena, Text *bytes, GError **error);

/* The same, and EBADMSG unless it is a protobuf message. */
gboolean chat_read_proto(Chat *chat, const char *id, Arena *arena, Text *message, GError **error);

/* All absent or empty in a chat that the agent has only begun. */
typedef struct {
    const Token *meta;
    const char *root_id;
    Text root;
} ChatHead;

gboolean chat_read_head(Chat *chat, Arena *arena, ChatHead *head, GError **error);
