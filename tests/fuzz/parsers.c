/* The parsers that take bytes and nothing else. */
#include "convofs/base/token.h"
#include "convofs/catalog/names.h"
#include "convofs/render/preset.h"
#include "convofs/search/query.h"
#include "edit/redact/secret.h"
#include "fuzz.h"
#include "search/fold.h"
#include "sources/cursor/cli/protobuf.h"

static void seed_with_records(void)
{
    const GArray *slots = scratch_slots();
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = &g_array_index(slots, Slot, i);
        Text rest = text_of_bytes(slot->original);
        if (slot->connection)
            seed_add(rest);
        for (Text line; !slot->connection && text_next_line(&rest, &line);)
            seed_add(line);
    }
}

static void seed_with_words(void)
{
    static const char *const WORDS[] = {
        "+tools/+words/+since=2026-12-01/+until=2027-01-01/src%2Fmain.c %25\nSRC/main.c %",
        "Straße İstanbul\nSTRASSE i\u0307stanbul ﬃ \u1112\u1161\u11AB e\u0323\u0301 ΐ 税",
        "minimal +reasoning -read",
        "sk-\"é😀/0123456789\n{\"a\":\"sk-\\\"\\u00e9\\ud83d\\ude00\\/0123456789\"}",
        "\x1b[31mred\r\n\xc2\x9b\\u001b[0m\\ud800\xff",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(WORDS); i++)
        seed_add(text_of(WORDS[i]));
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at LIMIT_JSON_DEPTH. */
static void walk(Arena *arena, const Token *value, Text whole)
{
    Text raw = token_raw(value);
    g_assert_true(raw.data >= whole.data && raw.data + raw.length <= whole.data + whole.length);
    expect_clean(token_text(arena, value));
    expect_clean(token_text_start(arena, value, 7));
    token_time(value);
    token_get(token_parse_nested(arena, value), "message.content");
    TOKEN_FOREACH (item, value) {
        if (token_type(value) == TOKEN_OBJECT)
            g_assert_cmpint(token_type(token_key(item)), ==, TOKEN_STRING);
        walk(arena, item, raw);
    }
}

static void run_json(Text input, Arena *arena)
{
    const Token *root = token_parse(arena, input, NULL);
    if (root)
        walk(arena, root, input);
}

static void run_text(Text input, Arena *arena)
{
    expect_clean(text_unescape(arena, input));
    Text clean = text_clean(arena, input);
    expect_clean(clean);
    g_assert_cmpstr(text_clean(arena, clean).data, ==, clean.data);
    g_autofree char *name = name_from_text(clean, NAME_MAX, "none");
    expect_clean(text_of(name));
    g_assert_true(!strchr(".-", name[0]) && !strpbrk(name, "/\t\n") && strlen(name) <= NAME_MAX);
}

static void run_fold(Text input, Arena *arena)
{
    Text text = text_clean(arena, input);
    Text folded = fold(arena, text);
    expect_clean(folded);
    g_assert_cmpuint(text_count_newlines(folded), ==, text_count_newlines(text));
    if (folded.length)
        g_assert_cmpuint(fold_source_offset(text, folded.length - 1), <, text.length);
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at `depth`. */
static void walk_message(Text message, guint depth)
{
    Text rest = message;
    for (ProtoField field; proto_next(&rest, &field);) {
        if (!field.bytes.data)
            continue;
        g_assert_true(field.bytes.data > message.data &&
                      field.bytes.data + field.bytes.length <= message.data + message.length);
        if (depth)
            walk_message(field.bytes, depth - 1);
    }
    g_assert_cmpint(proto_is_valid(message), ==, rest.length == 0);
}

static void run_protobuf(Text input, Arena *arena G_GNUC_UNUSED)
{
    walk_message(input, 8);
}

/* The input's first line as a string. It keeps the rest. */
static const char *take_string(Text *input, Arena *arena)
{
    Text line = TEXT("");
    text_next_line(input, &line);
    return text_copy(arena, line).data;
}

static void run_query(Text input, Arena *arena)
{
    g_auto(GStrv) names = g_strsplit(take_string(&input, arena), "/", -1);
    Query query = query_start((Reach){0});
    for (char **name = names; *name && !query.text[0]; name++) {
        if (!**name || strlen(*name) > NAME_MAX || !query_add(&query, *name, NULL))
            return;
    }
    if (!query.text[0])
        return;
    g_free(query_name_for(query.text));
    g_free(query_mark_matches(&query, text_clean(arena, text_of(take_string(&input, arena)))));
}

static void run_preset(Text input, Arena *arena)
{
    Preset preset;
    Preset again;
    if (!preset_parse(text_copy(arena, input).data, &preset, NULL))
        return;
    g_autoptr(GString) words = g_string_new(NULL);
    preset_append_words(&preset, words);
    g_assert_true(preset_parse(words->str, &again, NULL));
    g_assert_cmpuint(preset_hash(&again), ==, preset_hash(&preset));
}

static void run_secret(Text input, Arena *arena)
{
    g_autoptr(Secret) secret = secret_new(take_string(&input, arena), NULL);
    if (!secret || !input.length)
        return;
    const guint8 *marks = secret_mark(secret, input, FALSE, arena);
    const char *text = secret_text(secret);
    const char *plain = memmem(input.data, input.length, text, strlen(text));
    gboolean is_found = secret_is_in(secret, input);
    g_assert_true(!plain || (is_found && marks[plain - input.data]));
    g_assert_true(secret_has_trace_in(secret, input) || !is_found);
    g_autofree char *copy = g_memdup2(input.data, input.length);
    g_assert_true(overwrite_marked(copy, marks, input.length) || !plain);
}

const Target PARSER_TARGETS[] = {
    {"json", seed_with_records, run_json},   {"protobuf", seed_with_records, run_protobuf},
    {"text", seed_with_words, run_text},     {"fold", seed_with_words, run_fold},
    {"query", seed_with_words, run_query},   {"preset", seed_with_words, run_preset},
    {"secret", seed_with_words, run_secret}, {0},
};
