#include "protobuf.h"

#define MAX_FIELD_NUMBER ((1U << 29) - 1)
#define MAX_VARINT_BYTES 10

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5,
};

static gboolean take_varint(Text *rest, guint64 *value)
{
    *value = 0;
    for (gsize i = 0; i < MIN(rest->length, MAX_VARINT_BYTES); i++) {
        guint8 byte = (guint8)rest->data[i];
        *value |= (guint64)(byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            *rest = text_skip(*rest, i + 1);
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean take_bytes(Text *rest, guint64 length, Text *bytes)
{
    if (length > rest->length)
        return FALSE;
    *bytes = (Text){rest->data, length};
    *rest = text_skip(*rest, length);
    return TRUE;
}

static gboolean take_value(Text *rest, guint64 wire_type, ProtoField *field)
{
    guint64 length = 0;
    Text unused;
    switch (wire_type) {
    case WIRE_VARINT:
        return take_varint(rest, &field->integer);
    case WIRE_BYTES:
        return take_varint(rest, &length) && take_bytes(rest, length, &field->bytes);
    case WIRE_FIXED_64:
        return take_bytes(rest, 8, &unused);
    case WIRE_FIXED_32:
        return take_bytes(rest, 4, &unused);
    default:
        return FALSE;
    }
}

gboolean proto_next(Text *rest, ProtoField *field)
{
    Text ahead = *rest;
    guint64 tag = 0;
    if (!take_varint(&ahead, &tag) || tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        return FALSE;
    *field = (ProtoField){.number = (guint32)(tag >> 3)};
    if (!take_value(&ahead, tag & 7, field))
        return FALSE;
    *rest = ahead;
    return TRUE;
}

gboolean proto_is_valid(Text message)
{
    for (ProtoField field; proto_next(&message, &field);)
        continue;
    return message.length == 0;
}

static ProtoField last_field(Text message, guint32 number)
{
    ProtoField last = {0};
    for (ProtoField field; proto_next(&message, &field);) {
        if (field.number == number)
            last = field;
    }
    return last;
}

Text proto_bytes(Text message, guint32 number)
{
    return last_field(message, number).bytes;
}

guint64 proto_integer(Text message, guint32 number)
{
    return last_field(message, number).integer;
}
