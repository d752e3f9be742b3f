#include "sources/cursor/cli/protobuf.h"

static void fields_are_found_past_every_wire_type(void)
{
    Text message = TEXT("\x08\xac\x02"
                        "\x11--8-byte"
                        "\x1d-4by"
                        "\x22\x03old"
                        "\xfa\x01\x00"
                        "\x22\x03new");
    g_assert_true(proto_is_valid(message));
    g_assert_cmpuint(proto_integer(message, 1), ==, 300);
    g_assert_true(text_is(proto_bytes(message, 4), "new"));
    g_assert_nonnull(proto_bytes(message, 31).data);
    g_assert_null(proto_bytes(message, 1).data);
    g_assert_null(proto_bytes(message, 5).data);
}

static void a_negative_number_takes_ten_bytes(void)
{
    g_assert_cmpint((int)proto_integer(TEXT("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), 1), ==,
                    -1);
}

static void malformed_fields_are_refused(void)
{
    const Text MALFORMED[] = {
        TEXT("\x08"),
        TEXT("\x08\x80"),
        TEXT("\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"),
        TEXT("\x0a\x03xy"),
        TEXT("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01x"),
        TEXT("\x09-7bytes"),
        TEXT("\x0b\x0c"),
        TEXT("\x00\x00"),
        TEXT("\x88\x80\x80\x80\x80\x01\x00"),
    };
    for (gsize i = 0; i < G_N_ELEMENTS(MALFORMED); i++)
        g_assert_false(proto_is_valid(MALFORMED[i]));
}

static void any_bytes_give_fields_inside_them(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        gsize length = (gsize)g_rand_int_range(random, 1, 40);
        g_autofree char *bytes = g_malloc(length);
        for (gsize i = 0; i < length; i++)
            bytes[i] = (char)g_rand_int_range(random, 0, round % 2 ? 256 : 20);
        Text rest = {bytes, length};
        for (ProtoField field; proto_next(&rest, &field);) {
            g_assert_cmpuint(rest.length, <, length);
            g_assert_true(rest.data + rest.length == bytes + length);
            g_assert_true(!field.bytes.data || field.bytes.data + field.bytes.length == rest.data);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/protobuf/fields-are-found-past-every-wire-type",
                    fields_are_found_past_every_wire_type);
    g_test_add_func("/protobuf/a-negative-number-takes-ten-bytes",
                    a_negative_number_takes_ten_bytes);
    g_test_add_func("/protobuf/malformed-fields-are-refused", malformed_fields_are_refused);
    g_test_add_func("/protobuf/any-bytes-give-fields-inside-them",
                    any_bytes_give_fields_inside_them);
    return g_test_run();
}
