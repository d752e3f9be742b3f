#include "convofs/sources/source.h"

/* Each agent's folder under src/sources defines one of these. `status` keeps this order. */
#define EACH_AGENT(X) \
    X(opencode_agent) X(cursor_agent) X(claude_agent) X(codex_agent) X(gemini_agent)

#define DECLARE(agent) extern const Agent agent;
#define POINT_TO(agent) &(agent),

EACH_AGENT(DECLARE)

const Agent *const AGENTS[] = {EACH_AGENT(POINT_TO) NULL};
