/* Decodes the protobuf from which Cursor draws a chat. Each takes a valid message. */
#pragma once

#include "chat.h"

gboolean turns_decode_prompt(Chat *chat, Text prompt, Step *step, GError **error);
void turns_decode_step(Text message, Step *step);

/* A command that the user ran, with its output. EBADMSG for any other turn. */
gboolean turns_decode_shell(Chat *chat, Text turn, Step *step, GError **error);
