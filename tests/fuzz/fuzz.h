/*
 * One program holds every fuzzing target; FUZZ_TARGET picks one. It runs in a scratch directory
 * where a builder has filled home/, and starts by writing its seeds to seeds/. A target aborts
 * where the code under test breaks a promise.
 */
#pragma once

#include <stdint.h>

#include "convofs/catalog/catalog.h"

/* libFuzzer's interface. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    const char *name;
    void (*prepare)(void);
    void (*run)(Text input, Arena *arena);
} Target;

/* Each ends with one that has no name. */
extern const Target PARSER_TARGETS[];
extern const Target STORE_TARGETS[];
extern const Target STATE_TARGETS[];

/* The absolute path of home/. */
const char *scratch_home(void);

/* Its sessions, listed when this is first called. */
Catalog *scratch_catalog(void);

void seed_add(Text seed);

/* For a target that starts with take_choice(). */
void seed_add_choice(guint choice, Text seed);

/* Takes two bytes off the input, as a number below `count`. */
guint take_choice(Text *input, guint count);

void expect_clean(Text text);

/* A file under home/, or a text or blob in a database there. */
typedef struct {
    char *path;
    Connection *connection; /* NULL for a file */
    char *update;
    gint64 rowid;
    gboolean is_blob;
    GBytes *original;
} Slot;

/* Of Slot. It lasts as long as the process. */
const GArray *scratch_slots(void);
void slot_write(const Slot *slot, Text value);
