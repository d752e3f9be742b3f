/* Compresses a GVariant into one zstd frame. Its memory is reused, as mapping more is slow. */
#pragma once

#include "convofs/base/text.h"

typedef struct Packer Packer;

Packer *packer_new(void);
void packer_free(Packer *packer);

/* The frame lasts until the next call. */
gboolean packer_pack(Packer *packer, GVariant *data, Text *frame, GError **error);

/* NULL for a frame that is damaged. */
GVariant *packer_unpack(const GVariantType *type, Text frame);
