#include "cursor.h"

const Agent cursor_agent = {
    .word = "cursor",
    .label = "Cursor",
    .sources = (const Source *const[]){&cursor_ide_source, NULL},
};
