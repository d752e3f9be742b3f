#include "packer.h"

#include <zstd.h>

#include "convofs/base/error.h"
#include "convofs/base/limits.h"

#define COMPRESSION_LEVEL 1
#define MAX_WORKERS 4

struct Packer {
    ZSTD_CCtx *zstd;
    GString *plain;
    GString *packed;
};

Packer *packer_new(void)
{
    Packer *packer = g_new(Packer, 1);
    *packer = (Packer){ZSTD_createCCtx(), g_string_new(NULL), g_string_new(NULL)};
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    /* zstd starts the workers only for data that is worth dividing. */
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_nbWorkers,
                           (int)MIN(g_get_num_processors(), MAX_WORKERS));
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_jobSize, MIB);
    return packer;
}

void packer_free(Packer *packer)
{
    ZSTD_freeCCtx(packer->zstd);
    g_string_free(packer->plain, TRUE);
    g_string_free(packer->packed, TRUE);
    g_free(packer);
}

gboolean packer_pack(Packer *packer, GVariant *data, Text *frame, GError **error)
{
    GString *plain = g_string_set_size(packer->plain, g_variant_get_size(data));
    GString *packed = g_string_set_size(packer->packed, ZSTD_compressBound(plain->len));
    g_variant_store(data, plain->str);
    gsize length = ZSTD_compress2(packer->zstd, packed->str, packed->len, plain->str, plain->len);
    if (ZSTD_isError(length))
        return error_set(error, EIO, "cannot compress: %s", ZSTD_getErrorName(length));
    *frame = (Text){packed->str, length};
    return TRUE;
}

GVariant *packer_unpack(const GVariantType *type, Text frame)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.length);
    g_autofree char *bytes = size <= G_MAXUINT32 ? g_try_malloc(size + 1) : NULL;
    if (!bytes || ZSTD_decompress(bytes, size, frame.data, frame.length) != size)
        return NULL;
    g_autoptr(GBytes) data = g_bytes_new_take(g_steal_pointer(&bytes), size);
    return g_variant_ref_sink(g_variant_new_from_bytes(type, data, FALSE));
}
