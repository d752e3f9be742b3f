#pragma once

#include "convofs/sources/holdings.h"

void codex_declare_holdings(const Store *store, Holdings *holdings);
