/*
 * Any source, from its listing to the renderer and its descriptions of edits. The input replaces
 * one file or value of a store that is otherwise sound.
 */
#include "convofs/render/renderer.h"
#include "convofs/sources/stepper.h"
#include "edit/survey.h"
#include "edit/writable.h"
#include "fuzz.h"

/* Most values are ids and single words. As seeds, all of them would crowd out the records. */
#define LONGEST_ID 48

static void prepare(void)
{
    const GArray *slots = scratch_slots();
    for (guint i = 0; i < slots->len; i++) {
        Text value = text_of_bytes(g_array_index(slots, Slot, i).original);
        if (value.length > LONGEST_ID || i % 8 == 0)
            seed_add_choice(i, value);
    }
    g_autoptr(View) view = catalog_view(scratch_catalog());
    g_assert_cmpuint(view->entries->len, >, 0);
}

static void render(const Session *session, const Style *style)
{
    g_auto(Stepper) stepper = stepper_start(session, style->format == FORMAT_JSON);
    g_autoptr(Outline) outline = stepper_outline(&stepper, NULL, NULL);
    g_auto(Renderer) renderer = renderer_start(style, &(Bookmark){.turn.time = session->created});
    renderer_open(&renderer, session);
    for (guint i = 0; outline && i < outline->records->len; i++) {
        const Record *record = outline_record(outline, i);
        if (stepper_read(&stepper, record, NULL))
            renderer_add_step(&renderer, &stepper.step, record->undone);
        g_assert_null(strchr(renderer.file_name->str, '/'));
    }
    renderer_close(&renderer);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        expect_clean(text_of_buffer(renderer.out[stream]));
}

/* `path` is not looked at: the executor keeps it below `place`. */
static void expect_inside_home(const ChangeSet *set)
{
    for (guint i = 0; i < set->changes->len; i++) {
        g_autofree char *place =
            g_canonicalize_filename(((const Change *)set->changes->pdata[i])->place, "/");
        g_assert_nonnull(path_below(place, scratch_home()));
    }
}

static void describe_edits(Session *session, const Editing *editing)
{
    g_auto(Survey) survey = {0};
    if (!editing || !survey_take(&survey, session, ALL_MESSAGES, NULL, &(Interrupt){0}, NULL))
        return;
    g_autoptr(ChangeSet) strip = changes_new();
    const Stripping stripping = {session, survey.outline, survey.strippable};
    if (editing->describe_strip && survey.strippable->len &&
        editing->describe_strip(&stripping, strip, NULL))
        expect_inside_home(strip);
    g_autoptr(ChangeSet) deletion = changes_new();
    g_autoptr(GPtrArray) family = g_ptr_array_new();
    g_ptr_array_add(family, session);
    if (editing->describe_delete && editing->describe_delete(family, deletion, NULL))
        expect_inside_home(deletion);
}

static void read_store(const Store *model, const Preset *preset)
{
    g_autoptr(Inventory) inventory = inventory_new(store_new(model->source, model->path));
    inventory_refresh(inventory);
    const GPtrArray *sessions = inventory_sessions(inventory);
    for (guint i = 0; i < sessions->len; i++) {
        Session *session = sessions->pdata[i];
        render(session, &(Style){FORMAT_MARKDOWN, preset, session->directory});
        render(session, &(Style){.format = FORMAT_JSON});
        describe_edits(session, session_editing(session));
    }
}

static void run(Text input, Arena *arena G_GNUC_UNUSED)
{
    const GArray *slots = scratch_slots();
    const Slot *slot = &g_array_index(slots, Slot, take_choice(&input, slots->len));
    Preset preset;
    g_assert_true(preset_parse(input.length % 2 ? "balanced" : "all", &preset, NULL));
    slot_write(slot, input);
    g_autoptr(GPtrArray) reports = catalog_stores(scratch_catalog());
    for (guint i = 0; i < reports->len; i++)
        read_store(((const StoreReport *)reports->pdata[i])->store, &preset);
    slot_write(slot, text_of_bytes(slot->original));
}

const Target STORE_TARGETS[] = {{"store", prepare, run}, {0}};
