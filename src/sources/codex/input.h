/*
 * The text of a rollout, whether its file is plain or compressed with zstd. Compressed text is
 * unpacked as it is read and only the latest few megabytes are kept, in memory alone. Reading
 * forwards is cheap; going back further than that starts again from the top.
 */
#pragma once

#include "convofs/base/file.h"

typedef struct Input Input;

/* Keeps the places that closed inputs had reached, for the next reader. Safe from any thread. */
typedef struct InputPool InputPool;
InputPool *input_pool_new(void);
void input_pool_free(InputPool *pool);

/* `pool` may be NULL. With a `root`, it opens as file_open_listed() does. */
Input *input_open(const char *root, const char *path, InputPool *pool, GError **error);
void input_close(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_close)

/* Reads fail with EBADMSG where compressed data is damaged. */
Readable input_text(Input *input);

gboolean input_is_compressed(const Input *input);
Fd input_fd(const Input *input);
guint64 input_stamp(const Input *input); /* file_stamp() when it was opened */
