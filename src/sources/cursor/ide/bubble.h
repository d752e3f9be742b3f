/* A bubble is one prompt, thought, tool call or run of text. A reply takes many. */
#pragma once

#include "convofs/model/step.h"

#define TOOL_CAPABILITY 15
#define THINKING_CAPABILITY 30

/* Each of these takes NULL. The first also takes a bubble's header. */
Role bubble_role(const Token *bubble);
gboolean bubble_is_prompt(const Token *bubble); /* typed by the user */
gboolean bubble_is_work(const Token *bubble);   /* marked as a tool call or a thought */
gint64 bubble_time(const Token *bubble);
Text bubble_text(Arena *arena, const Token *bubble);
Text bubble_model(Arena *arena, const Token *bubble);

/*
 * `call` is the bubble's tool call where that is stored apart from it, else NULL. `storage` is the
 * store's workspaceStorage, or NULL where it has none.
 */
void bubble_decode(const Token *bubble, const Token *call, const char *storage, Step *step);
