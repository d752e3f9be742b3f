/* What the lines of a chat are, and the parts of its messages. */
#pragma once

#include "convofs/model/step.h"

typedef enum {
    MESSAGE_UNKNOWN,
    MESSAGE_PROMPT,
    MESSAGE_REPLY,
    MESSAGE_RESPONSES, /* tools' results, sent in the user's place */
    MESSAGE_CONTEXT,   /* likewise a description of the workspace, or what a hook said */
    MESSAGE_SUMMARY,
    MESSAGE_INFO,
    MESSAGE_WARNING,
    MESSAGE_ERROR,
} MessageKind;

MessageKind gemini_message_kind(Arena *arena, const Token *message);

gboolean gemini_is_header(const Token *line);

/* Content is a string, one part or an array of parts, and a part is a string or an object. */
const Token *gemini_first_part(const Token *content);
const Token *gemini_next_part(const Token *content, const Token *part);

/* The first part that has this member, or NULL. */
const Token *gemini_find_part(const Token *content, const char *member);

/* The string in a part that is text and no thought, else NULL. */
const Token *gemini_part_text(const Token *part);

/* All such strings, joined: a reply can be stored in the pieces in which it streamed. */
Text gemini_content_text(Arena *arena, const Token *content);

/* Adds the part if it is a file, and says whether it was. */
gboolean gemini_add_file(Step *step, const Token *part);

/* Adds a prompt as what was typed, what was injected and its files. */
void gemini_add_prompt(Step *step, const Token *message, const Token *content);
