/* The pieces of Markdown that message files and transcripts share. */
#pragma once

#include "convofs/render/renderer.h"

/* Where `regions` is not NULL, each piece of history that is appended is noted in it. */
typedef struct {
    GString *out;
    GArray *regions;
} Markdown;

/* "7 · Assistant · 2027-01-02 15:48:35 · MODEL", and a newline. */
void markdown_message_title(GString *out, const Turn *turn, Text model);

void markdown_history(const Markdown *markdown, Text text, gboolean is_conversation);

/* Text that is Markdown already. A code block that it leaves open is closed. */
void markdown_prose(const Markdown *markdown, Text text, gboolean is_conversation);

/* Fields as "name: value" lines, with no fence. */
void markdown_fields(const Markdown *markdown, const Fields *fields);

/* A line of backticks, and how long one must be to hold `text`. */
void markdown_fence(GString *out, gsize length);
gsize markdown_fence_length(Text text);

/* One line of text as a code span. */
void markdown_code_span(GString *out, Text line);

/* A link to the file where there is one, with `prefix` before "attachments/"; else the name. */
void markdown_attachment(GString *out, const Attachment *attachment, const GString *file_name,
                         const char *prefix);

/* " (exit 1)", " (failed)" and so on; nothing for a call that went well. */
void markdown_tool_result(GString *out, const Tool *tool);
