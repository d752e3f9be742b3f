/* The protobuf wire format, read in place. No input leads outside its own bytes. */
#pragma once

#include "convofs/base/text.h"

typedef struct {
    guint32 number;
    Text bytes;      /* of a string, bytes or message field; else its `data` is NULL */
    guint64 integer; /* of a varint; else 0 */
} ProtoField;

/* Takes the next field off `rest`. FALSE at the end, or at a malformed field, which stays there. */
gboolean proto_next(Text *rest, ProtoField *field);

gboolean proto_is_valid(Text message);

/* The last such field before any damage. An absent one has NULL `data`, or is 0. */
Text proto_bytes(Text message, guint32 number);
guint64 proto_integer(Text message, guint32 number);
