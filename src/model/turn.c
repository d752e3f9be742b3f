#include "convofs/model/turn.h"

static gboolean starts_message(const Turn *turn, const Step *step, gboolean undone)
{
    if (step->role == ROLE_NONE)
        return !turn->is_open && step->parts;
    if (!turn->is_open || step->role != turn->role || undone != turn->undone)
        return TRUE;
    return step->role != ROLE_ASSISTANT;
}

gboolean turn_advance(Turn *turn, const Step *step, gboolean undone)
{
    if (step->time)
        turn->time = step->time;
    if (!starts_message(turn, step, undone))
        return FALSE;
    turn->number += step->role != ROLE_NONE;
    turn->role = step->role;
    turn->is_open = TRUE;
    turn->undone = undone;
    turn->started = turn->time;
    return TRUE;
}

void turn_append_name(const Turn *turn, GString *out)
{
    g_string_append_printf(out, "%04u-%s%s", turn->number, role_word(turn->role),
                           turn->undone ? ".undone" : "");
}
