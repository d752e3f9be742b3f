#include "convofs/render/describe.h"
#include "convofs/render/renderer.h"

#define STEPS 24
#define ROUNDS 300

static const Agent AGENT = {.label = "Agent"};
static const Source SOURCE = {.agent = &AGENT};
static Store store = {.source = &SOURCE};
static const Session SESSION = {.store = &store, .id = (char *)"one"};

typedef struct {
    Arena *arena;
    GRand *random;
    Preset preset;
    Step steps[STEPS];
    gboolean undone[STEPS];
} Sample;

static int below(Sample *sample, gsize limit)
{
    return g_rand_int_range(sample->random, 0, (gint32)limit);
}

static Text any_text(Sample *sample)
{
    static const char *const PIECES[] = {"word", " ", "\n", "\t", "```",
                                         "~~~",  "`", "税", "\"", "- "};
    g_autoptr(GString) text = g_string_new("a");
    for (int count = below(sample, below(sample, 8) ? 6 : 600); count > 0; count--)
        g_string_append(text, PIECES[below(sample, G_N_ELEMENTS(PIECES))]);
    return text_copy(sample->arena, text_of_buffer(text));
}

static void add_any_part(Sample *sample, Step *step)
{
    static const char *const TOOLS[] = {"bash", "read", "edit", "odd\n`name"};
    PartKind kind = (PartKind)below(sample, PART_SKIPPED + 1);
    if (kind == PART_TOOL) {
        Text name = text_of(TOOLS[below(sample, G_N_ELEMENTS(TOOLS))]);
        Tool *tool = step_add_tool(step, name, (ToolState)below(sample, TOOL_PENDING + 1));
        fields_add(&tool->input, sample->arena, TEXT("command"), any_text(sample));
        fields_add(&tool->output, sample->arena, TEXT(""), any_text(sample));
    } else if (kind == PART_ATTACHMENT) {
        step_add_attachment(step, TEXT("shot"), TEXT("image/png"))->stored = below(sample, 4) > 0;
    } else {
        step_add_text(step, kind, any_text(sample));
    }
}

static Sample sample_for(guint32 seed)
{
    static const char *const PRESETS[] = {"none", "minimal", "balanced", "all", "all -shell"};
    Sample sample = {.arena = arena_new(), .random = g_rand_new_with_seed(seed)};
    preset_parse(PRESETS[seed % G_N_ELEMENTS(PRESETS)], &sample.preset, NULL);
    for (int i = 0; i < STEPS; i++) {
        Step *step = &sample.steps[i];
        step->arena = sample.arena;
        step->role = (Role)below(&sample, ROLE_COMPACTION + 1);
        step->time = below(&sample, 2) ? 1000 * (gint64)i : 0;
        step->model = below(&sample, 2) ? TEXT("model") : TEXT("");
        sample.undone[i] = below(&sample, 8) == 0;
        for (int count = below(&sample, 4); count > 0; count--)
            add_any_part(&sample, step);
    }
    return sample;
}

static void sample_clear(Sample *sample)
{
    g_rand_free(sample->random);
    arena_free(sample->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sample, sample_clear)

static Renderer render(const Sample *sample, const Style *style, const Bookmark *at, int first,
                       int end)
{
    Renderer renderer = renderer_start(style, at);
    if (first == 0)
        renderer_open(&renderer, &SESSION);
    for (int i = first; i < end; i++)
        renderer_add_step(&renderer, &sample->steps[i], sample->undone[i]);
    if (end == STEPS)
        renderer_close(&renderer);
    return renderer;
}

static Renderer render_all(const Sample *sample, Format format, const Preset *preset)
{
    return render(sample, &(Style){format, preset, NULL}, &(Bookmark){0}, 0, STEPS);
}

static void any_bookmark_resumes_with_the_same_bytes(void)
{
    for (guint32 seed = 0; seed < ROUNDS; seed++) {
        g_auto(Sample) sample = sample_for(seed);
        Style style = seed % 3 ? (Style){FORMAT_MARKDOWN, &sample.preset, NULL}
                               : (Style){FORMAT_JSON, NULL, NULL};
        g_auto(Renderer) whole = render_all(&sample, style.format, style.preset);
        Bookmark at = {0};
        gsize offset[STREAM_COUNT] = {0};
        for (int i = 0; i < STEPS; i++) {
            g_auto(Renderer) piece = render(&sample, &style, &at, i, i + 1);
            at = piece.at;
            for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
                const char *rest = whole.out[stream]->str + offset[stream];
                g_assert_true(g_str_has_prefix(rest, piece.out[stream]->str));
                offset[stream] += piece.out[stream]->len;
            }
        }
        for (Stream stream = 0; stream < STREAM_COUNT; stream++)
            g_assert_cmpuint(offset[stream], ==, whole.out[stream]->len);
    }
}

static void no_preset_changes_a_message(void)
{
    for (guint32 seed = 0; seed < ROUNDS; seed++) {
        g_auto(Sample) sample = sample_for(seed);
        g_auto(Renderer) with = render_all(&sample, FORMAT_MARKDOWN, &sample.preset);
        g_auto(Renderer) without = render_all(&sample, FORMAT_MARKDOWN, NULL);
        g_assert_cmpstr(with.out[STREAM_MESSAGES]->str, ==, without.out[STREAM_MESSAGES]->str);
    }
}

static void each_json_message_is_a_document(void)
{
    for (guint32 seed = 0; seed < ROUNDS; seed++) {
        g_auto(Sample) sample = sample_for(seed);
        g_auto(Renderer) renderer = render_all(&sample, FORMAT_JSON, NULL);
        const GString *out = renderer.out[STREAM_MESSAGES];
        gsize end = out->len;
        for (guint i = renderer.starts->len; i-- > 0;) {
            const MessageStart *start = &g_array_index(renderer.starts, MessageStart, i);
            g_autoptr(json_t) message =
                json_loadb(out->str + start->offset, end - start->offset, 0, NULL);
            g_assert_true(json_is_array(json_object_get(message, "parts")));
            end = start->offset;
        }
        g_assert_cmpuint(end, ==, 0);
    }
}

static void assert_row_points_at_its_part(const char *row, GStrv lines)
{
    g_auto(GStrv) cells = g_strsplit(row, "\t", -1);
    g_assert_cmpuint(g_strv_length(cells), ==, 5);
    guint64 number = g_ascii_strtoull(cells[4], NULL, 10);
    g_assert_cmpuint(number - 1, <, g_strv_length(lines));
    const char *line = lines[number - 1];
    g_autofree char *heading = g_strdup_printf("## %s · ", cells[0]);
    /* A message's marker is at its heading, or at its first words where something precedes them. */
    gboolean is_at_words = line[0] == 'a' || line[0] == '>' || line[0] == '-';
    if (!g_str_equal(cells[2], "tool"))
        g_assert_true(g_str_has_prefix(line, heading) || is_at_words);
    else if (!g_str_has_suffix(cells[3], "(pending)"))
        g_assert_true(g_str_has_prefix(line, "- `") && strstr(line, cells[3]));
}

static void the_timeline_gives_lines_of_the_transcript(void)
{
    guint checked = 0;
    for (guint32 seed = 0; seed < ROUNDS; seed++) {
        g_auto(Sample) sample = sample_for(seed);
        g_auto(Renderer) renderer = render_all(&sample, FORMAT_MARKDOWN, &sample.preset);
        g_auto(GStrv) lines = g_strsplit(renderer.out[STREAM_TRANSCRIPT]->str, "\n", -1);
        g_auto(GStrv) rows = g_strsplit(renderer.out[STREAM_TIMELINE]->str, "\n", -1);
        g_assert_cmpuint(renderer.at.transcript_lines + 1, ==, g_strv_length(lines));
        for (char **row = rows + 1; **row; row++, checked++)
            assert_row_points_at_its_part(*row, lines);
    }
    g_assert_cmpuint(checked, >, ROUNDS);
}

static void assert_step_ends(const Step *step, const char *ending)
{
    Preset preset;
    preset_parse("all", &preset, NULL);
    g_auto(Renderer) renderer =
        renderer_start(&(Style){FORMAT_MARKDOWN, &preset, NULL}, &(Bookmark){0});
    renderer_add_step(&renderer, step, FALSE);
    for (Stream stream = STREAM_MESSAGES; stream <= STREAM_TRANSCRIPT; stream++) {
        const GString *out = renderer.out[stream];
        g_assert_cmpstr(out->str + out->len - MIN(out->len, strlen(ending)), ==, ending);
    }
}

static void assert_closed_by(const char *text, const char *closing)
{
    g_autoptr(Arena) arena = arena_new();
    Step step = {.arena = arena, .role = ROLE_USER};
    step_add_text(&step, PART_TEXT, text_of(text));
    assert_step_ends(&step, text_printf(arena, "\n%s\n%s", text, closing).data);
}

static void a_fence_left_open_is_closed(void)
{
    assert_closed_by("```c\nint a;", "```\n");
    assert_closed_by("````md\n```\n~~~~", "````\n");
    assert_closed_by("~~~ `info`\n~~~ more", "~~~\n");
    assert_closed_by("1. Run:\n   ```sh\n   make", "   ```\n");
    assert_closed_by("- ```\n  - make", "  ```\n");
    assert_closed_by("1. Run:\n  ```\nmake", "```\n");
}

static void no_other_fence_is_added(void)
{
    assert_closed_by("```c\nint a;\n  ````", "");
    assert_closed_by("```inline``` code", "");
    assert_closed_by("- ```sh\n  make\n  ```", "");
    assert_closed_by("- ```sh\n  make\n\nThe list ended it.", "");
    assert_closed_by("```py\ndef f():\n    '''\n    ```\n    '''\n```", "");
    assert_closed_by("Indented code:\n\n    ```", "");
}

static void tool_text_cannot_leave_its_fence(void)
{
    g_autoptr(Arena) arena = arena_new();
    Step step = {.arena = arena, .role = ROLE_ASSISTANT};
    Tool *tool = step_add_tool(&step, TEXT("bash"), TOOL_COMPLETED);
    fields_add(&tool->output, arena, TEXT(""), TEXT("```"));
    assert_step_ends(&step, "\n````\n```\n````\n");
    fields_add(&tool->output, arena, TEXT("````\nkey"), TEXT("value"));
    assert_step_ends(&step, "\n`````\n```\n````\nkey: value\n`````\n");
}

static void undone_turns_are_in_messages_alone(void)
{
    g_autoptr(Arena) arena = arena_new();
    Step step = {.arena = arena, .role = ROLE_USER};
    step_add_text(&step, PART_TEXT, TEXT("Never mind"));
    Preset preset = preset_default();
    g_auto(Renderer) renderer =
        renderer_start(&(Style){FORMAT_MARKDOWN, &preset, NULL}, &(Bookmark){0});
    renderer_add_step(&renderer, &step, TRUE);
    g_assert_cmpstr(renderer.out[STREAM_MESSAGES]->str, ==, "# 1 · User (undone)\n\nNever mind\n");
    g_assert_cmpuint(renderer.out[STREAM_TRANSCRIPT]->len + renderer.out[STREAM_TIMELINE]->len, ==,
                     0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/renderer/any-bookmark-resumes", any_bookmark_resumes_with_the_same_bytes);
    g_test_add_func("/renderer/no-preset-changes-a-message", no_preset_changes_a_message);
    g_test_add_func("/renderer/json-messages", each_json_message_is_a_document);
    g_test_add_func("/renderer/timeline-lines", the_timeline_gives_lines_of_the_transcript);
    g_test_add_func("/renderer/open-fence", a_fence_left_open_is_closed);
    g_test_add_func("/renderer/closed-fence", no_other_fence_is_added);
    g_test_add_func("/renderer/tool-fence", tool_text_cannot_leave_its_fence);
    g_test_add_func("/renderer/undone", undone_turns_are_in_messages_alone);
    return g_test_run();
}
