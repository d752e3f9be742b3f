/* How much of a conversation its transcript shows. Plain data. */
#pragma once

#include "convofs/model/tool.h"

typedef enum {
    BODIES_HIDDEN, /* a tool call is one line */
    BODIES_SHORT,
    BODIES_WHOLE,
} Bodies;

typedef struct {
    const char *base; /* the named preset that it starts from */
    guint tools;      /* a bit for each ToolKind that is shown */
    Bodies bodies;
    gboolean reasoning;
    gboolean injected;
} Preset;

Preset preset_default(void);

/* Reads "balanced" or "minimal +reasoning -read". EINVAL gives the usage. */
gboolean preset_parse(const char *words, Preset *preset, GError **error);

/* Appends words that preset_parse() would take. */
void preset_append_words(const Preset *preset, GString *out);

gboolean preset_is_custom(const Preset *preset);
gboolean preset_shows_tool(const Preset *preset, ToolKind kind);

/* Equal for presets that show the same. */
guint64 preset_hash(const Preset *preset);
