/* Pasted images: files in workspaceStorage, or, in old chats, bytes inside the bubble. */
#pragma once

#include "convofs/model/step.h"

/* `storage` is the store's workspaceStorage, or NULL where it has none. */
void images_decode(const Token *bubble, const char *storage, Step *step);
