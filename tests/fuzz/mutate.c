/* Changing bytes at random mostly breaks JSON, so half of all mutations replace a whole value. */
#include "convofs/base/token.h"

size_t LLVMFuzzerMutate(guint8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t max_size, unsigned seed);

static const char *const VALUES[] = {
    "null",
    "true",
    "0",
    "-1",
    "9223372036854775807",
    "-9223372036854775807",
    "4294967296",
    "\"\"",
    "\"../..\"",
    "\"/\"",
    "\"\\u001b\\u009b\\ud800\"",
    "\"{}\"",
    "\"[[]]\"",
    "[]",
    "{}",
    "[null]",
    "[{}]",
    "[\"\"]",
    "{\"\":{}}",
};

/* The value of a member at random, or the empty text. */
static Text pick_value(Text input, GRand *random, Arena *arena)
{
    Text rest = text_skip(input, (gsize)g_rand_int_range(random, 0, (gint32)input.length + 1));
    if (!text_split(rest, "\":", NULL, &rest))
        return (Text){0};
    for (gsize length = 1; length < rest.length; length++) {
        if (strchr(",}", rest.data[length]) &&
            token_parse(arena, text_printf(arena, "[%.*s]", (int)length, rest.data), NULL))
            return (Text){rest.data, length};
        arena_reset(arena);
    }
    return (Text){0};
}

size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Arena) arena = arena_new();
    Text input = {(const char *)data, size};
    Text old = g_rand_boolean(random) ? pick_value(input, random, arena) : (Text){0};
    if (!old.length)
        return LLVMFuzzerMutate(data, size, max_size);
    Text fresh = g_rand_boolean(random)
                     ? pick_value(input, random, arena)
                     : text_of(VALUES[g_rand_int_range(random, 0, G_N_ELEMENTS(VALUES))]);
    g_autoptr(GString) out = g_string_new_len(input.data, old.data - input.data);
    text_append(out, fresh.length ? fresh : TEXT("null"));
    text_append(out, text_skip(input, (gsize)(old.data - input.data) + old.length));
    size = MIN(out->len, max_size);
    memcpy(data, out->str, size);
    return size;
}
