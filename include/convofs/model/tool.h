/* A tool call with its result, and what can be told from it whichever agent made it. */
#pragma once

#include "convofs/base/token.h"

/* Names are labels and values are content: only values are searched. */
typedef struct Field {
    struct Field *next;
    Text name; /* empty for plain text */
    Text value;
} Field;

typedef struct {
    Field *first;
    Field *last;
} Fields;

/* `name` and `value` must last as long as the arena. An empty value with no name adds nothing. */
void fields_add(Fields *fields, Arena *arena, Text name, Text value);

/* The value of the first field with this name, or the empty text. */
Text fields_get(const Fields *fields, const char *name);

typedef enum {
    TOOL_COMPLETED,
    TOOL_FAILED,
    TOOL_CANCELLED,
    TOOL_PENDING, /* running, waiting for permission, or cut off by a crash */
} ToolState;

typedef struct {
    Text name; /* the agent's own */
    ToolState state;
    gboolean has_exit_code;
    int exit_code;
    Fields input;
    Fields output;
    Text error;
    Text child_id; /* the sub-session that it started */
} Tool;

/* Takes the exit code from a JSON number; any other value leaves it unknown. */
void tool_set_exit_code(Tool *tool, const Token *number);

/* What a tool does, under whichever name an agent gives it. */
typedef enum {
    TOOL_KIND_SHELL,
    TOOL_KIND_READ,
    TOOL_KIND_EDIT,
    TOOL_KIND_SEARCH,
    TOOL_KIND_WEB,
    TOOL_KIND_TASK,
    TOOL_KIND_OTHER,
    TOOL_KIND_COUNT,
} ToolKind;

ToolKind tool_kind(const Tool *tool);
const char *tool_kind_word(ToolKind kind);
const char *tool_state_word(ToolState state);

/* The one input that says most about the call: its command, path, pattern or the like. */
Text tool_subject(const Tool *tool);

/* Calls `visit` with each path that a reading or editing tool names. */
typedef void (*PathVisitor)(Text path, gpointer data);
void tool_visit_paths(const Tool *tool, PathVisitor visit, gpointer data);
