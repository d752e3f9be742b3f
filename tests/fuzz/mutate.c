/* Changing bytes at random mostly breaks JSON, so most mutations change a whole value or line. */
#include "hints.h"

#define TRIES 32

size_t LLVMFuzzerMutate(guint8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t max_size, unsigned seed);

static const char *const VALUES[] = {
    "null",
    "true",
    "0",
    "1",
    "-1",
    "9223372036854775807",
    "-9223372036854775807",
    "4294967296",
    "\"\"",
    "\"word\"",
    "\"../..\"",
    "\"/\"",
    "\"\\u001b\\u009b\\ud800\"",
    "\"{}\"",
    "\"[[]]\"",
    "[]",
    "{}",
    "[null]",
    "[{}]",
    "[{\"type\":\"word\"}]",
    "[\"\"]",
    "{\"\":{}}",
};

typedef struct {
    Text input;
    GRand *random;
    GString *fresh; /* what is to take the place of `old` */
    Text old;
} Mutation;

static gsize below(const Mutation *mutation, gsize count)
{
    return g_rand_int(mutation->random) % count;
}

/* The first `wanted` after a place at random, or else the first of all. NULL `data` for none. */
static Text find(const Mutation *mutation, const char *wanted)
{
    Text input = mutation->input;
    gsize length = strlen(wanted);
    Text rest = text_skip(input, below(mutation, input.length));
    const char *found = memmem(rest.data, rest.length, wanted, length);
    return (Text){found ? found : memmem(input.data, input.length, wanted, length), length};
}

/* The value of a member at random, or the empty text. */
static Text pick_value(const Mutation *mutation)
{
    const char *end = mutation->input.data + mutation->input.length;
    const char *key_end = find(mutation, "\":").data;
    gboolean in_string = FALSE;
    int depth = 0;
    for (const char *at = key_end ? key_end + 2 : end; at < end; at++) {
        in_string ^= *at == '"' && at[-1] != '\\';
        if (in_string)
            continue;
        if (!depth && (*at == ',' || *at == '}'))
            return (Text){key_end + 2, (gsize)(at - key_end - 2)};
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    return (Text){0};
}

static void append_value(Mutation *mutation)
{
    Text value = below(mutation, 2) ? pick_value(mutation) : (Text){0};
    text_append(mutation->fresh,
                value.length ? value : text_of(VALUES[below(mutation, G_N_ELEMENTS(VALUES))]));
}

static void replace_value(Mutation *mutation)
{
    mutation->old = pick_value(mutation);
    append_value(mutation);
}

/* By spoiling its key. */
static void drop_member(Mutation *mutation)
{
    mutation->old = find(mutation, "\":");
    g_string_assign(mutation->fresh, "_\":");
}

/* With the newline before it. */
static Text pick_line(const Mutation *mutation)
{
    const char *end = mutation->input.data + mutation->input.length;
    const char *start = find(mutation, "\n").data;
    const char *next = start ? memchr(start + 1, '\n', (gsize)(end - start - 1)) : NULL;
    return next ? (Text){start, (gsize)(next - start)} : (Text){0};
}

static void drop_or_repeat_line(Mutation *mutation)
{
    mutation->old = pick_line(mutation);
    if (below(mutation, 2)) {
        mutation->old.length = 0;
        text_append(mutation->fresh, pick_line(mutation));
    }
}

/* Opens an object with a member at the dotted `path`. */
static void append_member(Mutation *mutation, const char *path, gboolean is_alone)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    for (char **key = keys; *key; key++)
        g_string_append_printf(mutation->fresh, "{\"%s\":", *key);
    append_value(mutation);
    for (guint depth = g_strv_length(keys); depth > 1; depth--)
        g_string_append_c(mutation->fresh, '}');
    g_string_append(mutation->fresh, is_alone ? "" : ",");
}

static void follow_hint(Mutation *mutation)
{
    const Hint *hint = NULL;
    int tries = 0;
    do {
        hint = hint_pick(mutation->random);
        mutation->old = *hint->seen ? find(mutation, hint->seen) : (Text){0};
    } while (!mutation->old.data && ++tries < TRIES);
    if (hint->kind == HINT_MEMBER) {
        mutation->old.length = strlen("{");
        append_member(mutation, hint->wanted, g_str_equal(hint->seen, "{}"));
    } else if (hint->kind == HINT_STRING) {
        g_string_printf(mutation->fresh, "\"%s\"", hint->wanted);
    } else {
        g_autofree char *escaped = g_strescape(hint->wanted, NULL);
        mutation->old.length = 0;
        g_string_assign(mutation->fresh, find(mutation, "\":").data ? escaped : hint->wanted);
    }
}

size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t max_size, unsigned seed)
{
    static void (*const WAYS[])(Mutation *) = {
        follow_hint,   follow_hint, follow_hint,         replace_value,
        replace_value, drop_member, drop_or_repeat_line,
    };
    /* Seeding a generator costs more than most runs do. */
    static GRand *random;
    random = random ? random : g_rand_new_with_seed(seed);
    g_autoptr(GString) fresh = g_string_new(NULL);
    Mutation mutation = {.input = {(const char *)data, size}, .random = random, .fresh = fresh};
    if (size && below(&mutation, 4))
        WAYS[below(&mutation, G_N_ELEMENTS(WAYS))](&mutation);
    if (!mutation.old.data || size - mutation.old.length + fresh->len > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    gsize start = (gsize)(mutation.old.data - mutation.input.data);
    text_append(fresh, text_skip(mutation.input, start + mutation.old.length));
    memcpy(data + start, fresh->str, fresh->len);
    return start + fresh->len;
}
