#include "input.h"

#include <unistd.h>
#include <zstd.h>

#include "convofs/base/error.h"
#include "convofs/base/limits.h"

#define CHUNK_BYTES (64 * KIB)
/* A call is decoded with its output, which lies ahead, so reading often steps back a little. */
#define LOOK_BEHIND_BYTES (4 * MIB)
#define POOL_SIZE 4

typedef struct {
    guint64 stamp; /* of its file */
    ZSTD_DCtx *context;
    gboolean in_frame;
    char packed_bytes[CHUNK_BYTES];
    ZSTD_inBuffer packed;
    gint64 packed_offset; /* of the next read from the file */
    GString *window;      /* the latest text */
    gint64 window_offset;
} Unpacker;

struct InputPool {
    GMutex lock;
    GPtrArray *unpackers; /* the oldest first */
};

struct Input {
    Fd fd;
    guint64 stamp;
    InputPool *pool;
    Unpacker *unpacker; /* NULL for a plain file */
};

static void unpacker_rewind(Unpacker *unpacker)
{
    ZSTD_DCtx_reset(unpacker->context, ZSTD_reset_session_only);
    unpacker->in_frame = FALSE;
    unpacker->packed = (ZSTD_inBuffer){.src = unpacker->packed_bytes};
    unpacker->packed_offset = 0;
    unpacker->window_offset = 0;
    g_string_truncate(unpacker->window, 0);
}

static Unpacker *unpacker_new(guint64 stamp)
{
    Unpacker *unpacker = g_new(Unpacker, 1);
    unpacker->stamp = stamp;
    unpacker->context = ZSTD_createDCtx();
    unpacker->window = g_string_new(NULL);
    unpacker_rewind(unpacker);
    return unpacker;
}

static void unpacker_free(gpointer data)
{
    Unpacker *unpacker = data;
    ZSTD_freeDCtx(unpacker->context);
    g_string_free(unpacker->window, TRUE);
    g_free(unpacker);
}

static ZSTD_outBuffer make_room(Unpacker *unpacker)
{
    GString *window = unpacker->window;
    if (window->len + CHUNK_BYTES >= 2 * LOOK_BEHIND_BYTES) {
        gsize dropped = window->len - LOOK_BEHIND_BYTES;
        g_string_erase(window, 0, (gssize)dropped);
        unpacker->window_offset += (gint64)dropped;
    }
    gsize kept = window->len;
    g_string_set_size(window, kept + CHUNK_BYTES);
    g_string_truncate(window, kept);
    return (ZSTD_outBuffer){.dst = window->str, .size = kept + CHUNK_BYTES, .pos = kept};
}

static gboolean read_packed(Unpacker *unpacker, Readable file, GError **error)
{
    if (unpacker->packed.pos < unpacker->packed.size)
        return TRUE;
    gssize count =
        file.read(file.data, unpacker->packed_bytes, CHUNK_BYTES, unpacker->packed_offset, error);
    if (count < 0)
        return FALSE;
    unpacker->packed = (ZSTD_inBuffer){.src = unpacker->packed_bytes, .size = (gsize)count};
    unpacker->packed_offset += count;
    return TRUE;
}

/* Adds some text to the window, or sets `at_end`. */
static gboolean unpack_more(Unpacker *unpacker, Readable file, gboolean *at_end, GError **error)
{
    if (!read_packed(unpacker, file, error))
        return FALSE;
    *at_end = !unpacker->packed.size && !unpacker->in_frame;
    if (*at_end)
        return TRUE;
    ZSTD_outBuffer out = make_room(unpacker);
    gsize result = ZSTD_decompressStream(unpacker->context, &out, &unpacker->packed);
    if (ZSTD_isError(result))
        return error_set(error, EBADMSG, "cannot decompress: %s", ZSTD_getErrorName(result));
    if (!unpacker->packed.size && out.pos == unpacker->window->len)
        return error_set(error, EBADMSG, "cannot decompress: the file is cut short");
    unpacker->in_frame = result != 0;
    g_string_set_size(unpacker->window, out.pos);
    return TRUE;
}

static gssize read_unpacked(gpointer data, char *buffer, gsize size, gint64 offset, GError **error)
{
    const Input *input = data;
    Unpacker *unpacker = input->unpacker;
    const GString *window = unpacker->window;
    if (offset < unpacker->window_offset)
        unpacker_rewind(unpacker);
    while (offset >= unpacker->window_offset + (gint64)window->len) {
        gboolean at_end = FALSE;
        if (!unpack_more(unpacker, readable_of_file(input->fd), &at_end, error)) {
            unpacker_rewind(unpacker);
            return -1;
        }
        if (at_end)
            return 0;
    }
    Text rest = text_skip(text_of_buffer(window), (gsize)(offset - unpacker->window_offset));
    gsize count = MIN(size, rest.length);
    memcpy(buffer, rest.data, count);
    return (gssize)count;
}

InputPool *input_pool_new(void)
{
    InputPool *pool = g_new0(InputPool, 1);
    g_mutex_init(&pool->lock);
    pool->unpackers = g_ptr_array_new_with_free_func(unpacker_free);
    return pool;
}

void input_pool_free(InputPool *pool)
{
    g_ptr_array_unref(pool->unpackers);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

static Unpacker *pool_take(InputPool *pool, guint64 stamp)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    for (guint i = pool->unpackers->len; i-- > 0;) {
        if (((const Unpacker *)pool->unpackers->pdata[i])->stamp == stamp)
            return g_ptr_array_steal_index(pool->unpackers, i);
    }
    return unpacker_new(stamp);
}

static void pool_put(InputPool *pool, Unpacker *unpacker)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    if (pool->unpackers->len == POOL_SIZE)
        g_ptr_array_remove_index(pool->unpackers, 0);
    g_ptr_array_add(pool->unpackers, unpacker);
}

static gboolean starts_as_zstd(Fd fd)
{
    guint32 magic = 0;
    return pread(fd, &magic, sizeof magic, 0) == sizeof magic &&
           GUINT32_FROM_LE(magic) == ZSTD_MAGICNUMBER;
}

Input *input_open(const char *root, const char *path, InputPool *pool, GError **error)
{
    g_auto(Fd) fd = root ? file_open_listed(root, path, error) : file_open(path, error);
    struct stat status;
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) < 0) {
        error_from_errno(error, "cannot read %s", path);
        return NULL;
    }
    Input *input = g_new(Input, 1);
    *input = (Input){.fd = g_steal_fd(&fd), .stamp = file_stamp(&status), .pool = pool};
    if (starts_as_zstd(input->fd))
        input->unpacker = pool ? pool_take(pool, input->stamp) : unpacker_new(input->stamp);
    return input;
}

void input_close(Input *input)
{
    if (input->unpacker && input->pool)
        pool_put(input->pool, input->unpacker);
    else if (input->unpacker)
        unpacker_free(input->unpacker);
    fd_close(&input->fd);
    g_free(input);
}

Readable input_text(Input *input)
{
    return input->unpacker ? (Readable){read_unpacked, input} : readable_of_file(input->fd);
}

gboolean input_is_compressed(const Input *input)
{
    return input->unpacker != NULL;
}

Fd input_fd(const Input *input)
{
    return input->fd;
}

guint64 input_stamp(const Input *input)
{
    return input->stamp;
}
