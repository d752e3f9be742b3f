/*
 * The oldest transcripts: "user:" or "assistant:" alone on a line starts a message, which is one
 * record. Nothing is escaped, so only its surroundings tell a marker from text that looks like one.
 */
#include "../common/message.h"
#include "../common/prompt.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/lines.h"
#include "dialect.h"

#define MAX_LINES_BEFORE_FIRST_MESSAGE 8
#define THINKING "[Thinking]"
#define CALL "[Tool call]"
#define RESULT "[Tool result]"

static gboolean is_indented(Text line)
{
    return text_has_prefix(line, " ") || text_has_prefix(line, "\t");
}

/* One that is indented, as in a tool's output, could enclose no marker. */
static gboolean is_fence(Text line)
{
    return text_has_prefix(line, "```");
}

static Role role_of_marker(Text line)
{
    if (is_indented(line))
        return ROLE_NONE;
    line = text_trim(line);
    if (text_is(line, "user:"))
        return ROLE_USER;
    return text_is(line, "assistant:") ? ROLE_ASSISTANT : ROLE_NONE;
}

static gboolean recognise(Fd fd)
{
    g_autoptr(LineReader) reader = line_reader_new(fd, 0);
    Line line;
    for (int i = 0; i < MAX_LINES_BEFORE_FIRST_MESSAGE && line_reader_next(reader, &line, NULL);) {
        if (role_of_marker(line.text) != ROLE_NONE)
            return line_reader_next(reader, &line, NULL) && !is_indented(line.text);
        i += text_trim(line.text).length > 0;
    }
    return FALSE;
}

typedef struct {
    Scan *scan;
    gboolean in_query;
    gboolean in_code;
    Record doubtful; /* a marker in a code block: YAML, if the next line is indented */
} Splitter;

static void start_message(Splitter *splitter, Record record)
{
    g_array_append_val(splitter->scan->records, record);
    *splitter = (Splitter){.scan = splitter->scan};
}

static void extend_message(Splitter *splitter, const Line *line)
{
    Text text = text_trim(line->text);
    if (!scan_last(splitter->scan) && (text.length || line->too_long))
        start_message(splitter, (Record){.span.offset = line->offset, .kind = ROLE_NONE});
    Record *record = scan_last(splitter->scan);
    if (!record)
        return;
    record->span.length = line->end - record->span.offset;
    record->stamp = hash_bytes(record->stamp, line->text.data, line->text.length);
    splitter->in_code ^= is_fence(line->text);
    splitter->in_query |= record->kind == ROLE_USER && text_is(text, "<user_query>");
    splitter->in_query &= !text_has_suffix(text, "</user_query>");
}

static void split_line(Splitter *splitter, const Line *line)
{
    if (splitter->doubtful.kind != ROLE_NONE && !is_indented(line->text))
        start_message(splitter, splitter->doubtful);
    Role role = splitter->in_query ? ROLE_NONE : role_of_marker(line->text);
    splitter->doubtful = (Record){.span = {line->offset, line->end - line->offset}, .kind = role};
    if (role == ROLE_NONE)
        extend_message(splitter, line);
    else if (!splitter->in_code)
        start_message(splitter, splitter->doubtful);
}

/* The last message may have grown, so each scan reads it again. */
static gboolean scan_messages(Fd fd, Scan *scan, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot read");
    if (scan_last(scan))
        g_array_set_size(scan->records, scan->records->len - 1);
    g_autoptr(LineReader) reader = line_reader_new(fd, scan->progress.offset);
    g_autoptr(GError) failure = NULL;
    Splitter splitter = {.scan = scan};
    for (Line line; scan->records->len <= scan->limit && line_reader_next(reader, &line, &failure);)
        split_line(&splitter, &line);
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    scan->progress.offset = scan_last(scan) ? scan_last(scan)->span.offset : 0;
    jsonl_note_file(fd, &status, &scan->progress);
    return TRUE;
}

static gboolean is_tool_heading(Text line)
{
    return text_has_prefix(line, CALL) || text_has_prefix(line, RESULT);
}

/* Takes the lines up to the next heading. */
static Text take_block(Text *rest)
{
    Text block = {rest->data, 0};
    Text line;
    for (Text ahead = *rest; text_next_line(&ahead, &line) && !is_tool_heading(line) &&
                             !text_has_prefix(line, THINKING);)
        block.length = rest->length - ahead.length;
    *rest = text_skip(*rest, block.length);
    return block;
}

/* Takes the lines up to the first that is not indented, without their indentation. */
static Text take_indented(Arena *arena, Text *rest)
{
    g_autoptr(GString) out = g_string_new(NULL);
    Text line;
    for (Text ahead = *rest;
         text_next_line(&ahead, &line) && (is_indented(line) || !text_trim(line).length);
         *rest = ahead) {
        text_append(out, text_skip(line, text_has_prefix(line, "  ") ? 2 : 0));
        g_string_append_c(out, '\n');
    }
    return text_trim(text_clean(arena, text_of_buffer(out)));
}

static gboolean split_argument(Text line, Text *name, Text *value)
{
    if (!text_has_prefix(line, "  ") || !text_split(text_skip(line, 2), ": ", name, value))
        return FALSE;
    for (gsize i = 0; i < name->length; i++) {
        if (!g_ascii_isalnum(name->data[i]) && name->data[i] != '_' && name->data[i] != '-')
            return FALSE;
    }
    return name->length > 0;
}

/*
 * Takes a call's "  name: value" lines. A value's further lines need not be indented, so they are
 * known to be no prose only where a tool's heading comes next.
 */
static void take_arguments(Arena *arena, Text *rest, gboolean takes_all, Fields *fields)
{
    Text line;
    for (Text ahead = *rest; text_next_line(&ahead, &line); *rest = ahead) {
        Text name = {0};
        Text value = text_trim(line);
        if (!value.length)
            continue;
        if (!takes_all && !is_indented(line))
            break;
        if (split_argument(line, &name, &value) || !fields->last)
            fields_add(fields, arena, name, value);
        else
            fields->last->value.length =
                (gsize)(line.data - fields->last->value.data) + line.length;
    }
}

/* Results come in the order of the calls. `answered` is the last call that has its own. */
static Tool *next_call(Step *step, Part **answered, Text name)
{
    for (Part *part = *answered ? (*answered)->next : step->parts; part; part = part->next) {
        if (part->kind == PART_TOOL) {
            *answered = part;
            return &part->tool;
        }
    }
    Tool *tool = step_add_tool(step, name, TOOL_COMPLETED);
    *answered = step->last_part;
    return tool;
}

static Text without_return(Text line)
{
    return (Text){line.data, line.length - text_has_suffix(line, "\r")};
}

static void add_prose(Step *step, Text stored)
{
    message_add_abridged(step, text_trim(text_clean(step->arena, stored)));
}

static void add_call(Step *step, Text name, Text *block, gboolean takes_all)
{
    Tool *tool = step_add_tool(step, name, TOOL_COMPLETED);
    take_arguments(step->arena, block, takes_all, &tool->input);
    for (Field *field = tool->input.first; field; field = field->next) {
        field->name = text_clean(step->arena, field->name);
        field->value = text_clean(step->arena, without_return(field->value));
    }
}

/* Cleaning comes last: it would make lines of a tool's carriage returns, and so prose. */
static void decode_reply(Step *step, Text rest)
{
    Arena *arena = step->arena;
    Part *answered = NULL;
    add_prose(step, take_block(&rest));
    for (Text heading; text_next_line(&rest, &heading);) {
        Text block = take_block(&rest);
        Text title;
        text_split(heading, "]", NULL, &title);
        title = text_trim(text_clean(arena, title));
        if (text_has_prefix(heading, CALL)) {
            add_call(step, title, &block, is_tool_heading(rest));
        } else if (text_has_prefix(heading, RESULT)) {
            Tool *tool = next_call(step, &answered, title);
            fields_add(&tool->output, arena, (Text){0}, take_indented(arena, &block));
        } else {
            Text more = take_indented(arena, &block);
            step_add_text(step, PART_REASONING,
                          text_trim(text_printf(arena, "%.*s\n%s", TEXT_ARGS(title), more.data)));
        }
        add_prose(step, block);
    }
}

static gboolean decode(Fd fd, const Record *record, Step *step, GError **error)
{
    Text text;
    if (record->kind == ROLE_ASSISTANT)
        step->role = ROLE_ASSISTANT;
    if (!file_read_range(fd, record->span.offset, record->span.length, step->arena, &text, error))
        return FALSE;
    Text marker;
    if (record->kind != ROLE_NONE)
        text_next_line(&text, &marker);
    if (record->kind == ROLE_USER)
        prompt_decode(step, text_trim(text_clean(step->arena, text)), FALSE);
    else if (record->kind == ROLE_ASSISTANT)
        decode_reply(step, text);
    else
        step_add_text(step, PART_INJECTED, text_trim(text_clean(step->arena, text)));
    return TRUE;
}

static gboolean opens_code(Text lines)
{
    gboolean is_open = FALSE;
    for (Text line; text_next_line(&lines, &line);)
        is_open ^= is_fence(line);
    return is_open;
}

/* Keeps what decode_reply() takes for text. */
static gboolean strip(FileEdit *edit, const Outline *outline, guint index, Arena *arena,
                      GError **error)
{
    Span span = outline_record(outline, index)->span;
    Text whole;
    if (!file_read_range(edit->fd, span.offset, span.length, arena, &whole, error))
        return FALSE;
    Text rest = whole;
    take_block(&rest);
    for (Text heading; text_next_line(&rest, &heading);) {
        Text block = take_block(&rest);
        if (text_has_prefix(heading, CALL))
            take_arguments(arena, &block, is_tool_heading(rest), &(Fields){0});
        else
            take_indented(arena, &block);
        gint64 start = heading.data - whole.data;
        gsize end = whole.length - rest.length - (text_trim(block).length ? block.length : 0);
        if (opens_code((Text){heading.data, end - (gsize)start}))
            return error_set(error, EROFS,
                             "a tool call in it leaves a code block open, and so decides where "
                             "later messages start");
        splices_add(&edit->splices, span.offset + start, (gint64)end - start, (Text){0});
    }
    return TRUE;
}

const Dialect plain_dialect = {recognise, scan_messages, decode, strip};
