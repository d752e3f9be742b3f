#pragma once

#include "convofs/base/text.h"

/*
 * Appends an excerpt of clean text as one cell. A leading quote keeps a spreadsheet from taking it
 * for a formula, and a CSV reader from taking it for a quoted cell that runs on.
 */
static inline void tsv_append_text(GString *out, Text clean, gsize max_bytes)
{
    clean = text_trim(clean);
    if (clean.length && strchr("=+-@\"", clean.data[0]))
        g_string_append_c(out, '\'');
    text_append_excerpt(out, clean, max_bytes);
}
