#pragma once

#include "convofs/sources/editing.h"

extern const Editing transcripts_editing;
