#pragma once

#include "convofs/sources/editing.h"

extern const Editing cli_editing;
