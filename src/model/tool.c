#include "convofs/model/tool.h"

/* The agents' tools overlap so much that one vocabulary serves them all. Names ignore case. */
static const struct {
    const char *word;
    const char *const *names;
} KINDS[TOOL_KIND_COUNT] = {
    [TOOL_KIND_SHELL] = {"shell",
                         (const char *const[]){"bash", "shell", "exec_command", "local_shell",
                                               "shell_command", "run_shell_command",
                                               "run_terminal_cmd", "run_terminal_command",
                                               "run_terminal_command_v2", "powershell", NULL}},
    [TOOL_KIND_READ] = {"read",
                        (const char *const[]){"read", "readfile", "read_file", "read_file_v2",
                                              "read_many_files", "view_image", NULL}},
    [TOOL_KIND_EDIT] = {"edit",
                        (const char *const[]){"edit", "multiedit", "write", "patch", "apply_patch",
                                              "applypatch", "edit_file", "edit_file_v2",
                                              "search_replace", "strreplace", "replace",
                                              "write_file", "notebookedit", "editnotebook",
                                              "edit_notebook", "delete", "delete_file", NULL}},
    [TOOL_KIND_SEARCH] = {"search",
                          (const char *const[]){"grep", "glob", "list", "ls", "search",
                                                "codesearch", "codebase_search", "semanticsearch",
                                                "semantic_search_full", "grep_search",
                                                "file_search", "glob_file_search",
                                                "ripgrep_raw_search", "list_dir", "list_dir_v2",
                                                "list_directory", "search_file_content", NULL}},
    [TOOL_KIND_WEB] = {"web", (const char *const[]){"webfetch", "websearch", "web_fetch",
                                                    "web_search", "google_web_search", NULL}},
    [TOOL_KIND_TASK] = {"task", (const char *const[]){"task", "task_v2", "subagent", "agent",
                                                      "spawn_agent", "invoke_agent", NULL}},
    [TOOL_KIND_OTHER] = {"other", (const char *const[]){NULL}},
};

/* Input fields, the most telling first. */
static const char *const PATH_FIELDS[] = {
    "path",          "filePath",      "file_path",
    "targetFile",    "target_file",   "relativeWorkspacePath",
    "absolute_path", "notebook_path", NULL,
};
static const char *const SUBJECT_FIELDS[] = {
    "command",     "cmd", "pattern",     "glob_pattern",     "globPattern", "query",
    "search_term", "url", "description", "todos[0].content", NULL,
};

/* The lines of a patch that name its files. */
static const char *const PATCH_HEADERS[] = {
    "*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ", NULL,
};

void fields_add(Fields *fields, Arena *arena, Text name, Text value)
{
    if (!name.length && !value.length)
        return;
    Field *field = arena_alloc(arena, sizeof *field);
    *field = (Field){.name = name, .value = value};
    *(fields->last ? &fields->last->next : &fields->first) = field;
    fields->last = field;
}

Text fields_get(const Fields *fields, const char *name)
{
    for (const Field *field = fields->first; field; field = field->next) {
        if (text_is(field->name, name))
            return field->value;
    }
    return (Text){0};
}

static Text first_of(const Fields *fields, const char *const *names)
{
    Text value = {0};
    for (; *names && !value.length; names++)
        value = fields_get(fields, *names);
    return value;
}

void tool_set_exit_code(Tool *tool, const Token *number)
{
    tool->has_exit_code = token_type(number) == TOKEN_NUMBER;
    tool->exit_code = (int)token_integer(number, 0);
}

ToolKind tool_kind(const Tool *tool)
{
    for (ToolKind kind = 0; kind < TOOL_KIND_COUNT; kind++) {
        for (const char *const *name = KINDS[kind].names; *name; name++) {
            if (strlen(*name) == tool->name.length &&
                g_ascii_strncasecmp(*name, tool->name.data, tool->name.length) == 0)
                return kind;
        }
    }
    return TOOL_KIND_OTHER;
}

const char *tool_kind_word(ToolKind kind)
{
    return KINDS[kind].word;
}

const char *tool_state_word(ToolState state)
{
    static const char *const WORDS[] = {
        [TOOL_COMPLETED] = "completed",
        [TOOL_FAILED] = "failed",
        [TOOL_CANCELLED] = "cancelled",
        [TOOL_PENDING] = "pending",
    };
    return WORDS[state];
}

static void visit_patch_paths(Text patch, PathVisitor visit, gpointer data)
{
    for (Text line; text_next_line(&patch, &line);) {
        const char *header = text_match_prefix(line, PATCH_HEADERS);
        if (header)
            visit(text_trim(text_skip(line, strlen(header))), data);
    }
}

void tool_visit_paths(const Tool *tool, PathVisitor visit, gpointer data)
{
    Text path = first_of(&tool->input, PATH_FIELDS);
    if (path.length) {
        visit(path, data);
        return;
    }
    for (const Field *field = tool->input.first; field; field = field->next) {
        if (text_has_prefix(text_trim(field->value), "*** Begin Patch"))
            visit_patch_paths(field->value, visit, data);
    }
}

static void keep_first_path(Text path, gpointer data)
{
    Text *first = data;
    if (!first->length)
        *first = path;
}

Text tool_subject(const Tool *tool)
{
    ToolKind kind = tool_kind(tool);
    Text subject = {0};
    if (kind != TOOL_KIND_READ && kind != TOOL_KIND_EDIT)
        subject = first_of(&tool->input, SUBJECT_FIELDS);
    if (!subject.length)
        tool_visit_paths(tool, keep_first_path, &subject);
    if (!subject.length && tool->input.first)
        subject = tool->input.first->value;
    return subject;
}
