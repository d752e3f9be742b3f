#include "cursor.h"

const Agent cursor_agent = {
    .word = "cursor",
    .label = "Cursor",
    .sources = (const Source *const[]){&cursor_ide_source, &cursor_cli_source,
                                       &cursor_transcripts_source, NULL},
};
