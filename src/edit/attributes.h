/* Extended attributes and ACLs, for a copy that is to take a file's place. */
#pragma once

#include "convofs/base/file.h"

/* Call it before the copy gets its mode. The original is not opened, so it may be a database. */
gboolean attributes_copy(const char *original, Fd copy, GError **error);
