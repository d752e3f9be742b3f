/* Cursor keeps chats in several formats, each a source in a folder of its own. */
#pragma once

#include "convofs/sources/source.h"

extern const Agent cursor_agent;

extern const Source cursor_ide_source;
extern const Source cursor_cli_source;
extern const Source cursor_transcripts_source;

void cursor_declare_editor(const Store *store, Holdings *holdings);
void cursor_declare_cli(const Store *store, Holdings *holdings);
void cursor_declare_transcripts(const Store *store, Holdings *holdings);
