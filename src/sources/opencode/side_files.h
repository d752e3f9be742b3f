/*
 * The whole output of tools, which a message holds only a piece of. OpenCode deletes these files
 * after a week and leaves no sign of that in the session, so the ones that were shown are watched.
 * Safe from any thread.
 */
#pragma once

#include "convofs/base/text.h"

typedef struct SideFiles SideFiles;

/* `store` is a database or tree in the data directory. */
SideFiles *side_files_new(const char *store);
void side_files_free(SideFiles *files);

/* For g_free(): its end, where that is "tool-output/FILE" or "shell/PROJECT/FILE"; else NULL. */
char *side_files_rebase(Text stored_path);

/*
 * Clean text from the store's own copy of the file at `stored_path`, wherever the data directory
 * was when that was written. ENOENT where it has expired.
 */
gboolean side_files_read(SideFiles *files, const char *session_id, Text stored_path, Arena *arena,
                         Text *text, GError **error);

/* Whether a file that was read has gone or changed since the last call. */
gboolean side_files_update(SideFiles *files);

/* Differs after side_files_update() has found that of one of this session's files. */
guint64 side_files_stamp(SideFiles *files, const char *session_id);
