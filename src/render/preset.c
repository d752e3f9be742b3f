#include "convofs/render/preset.h"

#include "convofs/base/error.h"
#include "convofs/base/hash.h"

#define ALL_TOOLS ((1U << TOOL_KIND_COUNT) - 1)
#define USAGE                                                                               \
    "give none, minimal, balanced or all, then any of reasoning, injected, output, tools, " \
    "shell, read, edit, search, web, task and other, each after + or -"

static const Preset PRESETS[] = {
    {"minimal", ALL_TOOLS, BODIES_HIDDEN, FALSE, FALSE},
    {"none", 0, BODIES_HIDDEN, FALSE, FALSE},
    {"balanced", ALL_TOOLS, BODIES_SHORT, TRUE, FALSE},
    {"all", ALL_TOOLS, BODIES_WHOLE, TRUE, TRUE},
};

Preset preset_default(void)
{
    return PRESETS[0];
}

static const Preset *preset_named(const char *name)
{
    for (gsize i = 0; i < G_N_ELEMENTS(PRESETS); i++) {
        if (g_strcmp0(name, PRESETS[i].base) == 0)
            return &PRESETS[i];
    }
    return NULL;
}

static guint tools_named(const char *word)
{
    for (ToolKind kind = 0; kind < TOOL_KIND_COUNT; kind++) {
        if (g_str_equal(word, tool_kind_word(kind)))
            return 1U << kind;
    }
    return g_str_equal(word, "tools") ? ALL_TOOLS : 0;
}

static gboolean apply_change(Preset *preset, const char *change)
{
    if (change[0] != '+' && change[0] != '-')
        return FALSE;
    gboolean show = change[0] == '+';
    const char *word = change + 1;
    guint tools = tools_named(word);
    if (tools)
        preset->tools = show ? preset->tools | tools : preset->tools & ~tools;
    else if (g_str_equal(word, "reasoning"))
        preset->reasoning = show;
    else if (g_str_equal(word, "injected"))
        preset->injected = show;
    else if (g_str_equal(word, "output"))
        preset->bodies = show ? BODIES_WHOLE : BODIES_HIDDEN;
    else
        return FALSE;
    return TRUE;
}

gboolean preset_parse(const char *words, Preset *preset, GError **error)
{
    g_auto(GStrv) argv = NULL;
    const Preset *base =
        g_shell_parse_argv(words, NULL, &argv, NULL) ? preset_named(argv[0]) : NULL;
    if (!base)
        return error_set(error, EINVAL, "unknown preset: " USAGE);
    Preset changed = *base;
    for (char **change = argv + 1; *change; change++) {
        if (!apply_change(&changed, *change))
            return error_set(error, EINVAL, "unknown change to a preset: " USAGE);
    }
    *preset = changed;
    return TRUE;
}

static void append_change(GString *out, int value, int base_value, const char *word)
{
    if (value != base_value)
        g_string_append_printf(out, " %c%s", value ? '+' : '-', word);
}

void preset_append_words(const Preset *preset, GString *out)
{
    const Preset *base = preset_named(preset->base);
    g_string_append(out, preset->base);
    append_change(out, preset->reasoning, base->reasoning, "reasoning");
    append_change(out, preset->injected, base->injected, "injected");
    append_change(out, (int)preset->bodies, (int)base->bodies, "output");
    for (ToolKind kind = 0; kind < TOOL_KIND_COUNT; kind++)
        append_change(out, preset_shows_tool(preset, kind), preset_shows_tool(base, kind),
                      tool_kind_word(kind));
}

gboolean preset_is_custom(const Preset *preset)
{
    return preset_hash(preset) != preset_hash(preset_named(preset->base));
}

gboolean preset_shows_tool(const Preset *preset, ToolKind kind)
{
    return (preset->tools & 1U << kind) != 0;
}

guint64 preset_hash(const Preset *preset)
{
    const guint shown[] = {preset->tools, preset->bodies, preset->reasoning, preset->injected};
    return hash_bytes(0, shown, sizeof shown);
}
