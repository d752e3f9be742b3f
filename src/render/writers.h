/* The writers of each stream, which the renderer calls in step. */
#pragma once

#include "convofs/render/renderer.h"

typedef struct {
    void (*begin)(Renderer *renderer);
    void (*add_part)(Renderer *renderer, const Part *part);
    void (*end)(Renderer *renderer); /* optional */
} MessageWriter;

extern const MessageWriter markdown_message_writer;
extern const MessageWriter json_message_writer;

void transcript_open(Renderer *renderer, const Session *session);
void transcript_add_part(Renderer *renderer, const Part *part);

/* `line` is where the part starts in the transcript, or would. */
void timeline_open(Renderer *renderer);
void timeline_add_message(Renderer *renderer, Text excerpt, guint64 line);
void timeline_add_tool(Renderer *renderer, Text summary, guint64 line);
