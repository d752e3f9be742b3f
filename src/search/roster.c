#include "roster.h"

static Seat seat_of(const Entry *entry, const Matrix *matrix)
{
    Revision revision;
    g_autoptr(Session) session = conversation_session(entry->conversation, &revision);
    const Member *member = matrix ? matrix_member(matrix, entry, revision) : NULL;
    return (Seat){.entry = entry,
                  .revision = revision.number,
                  .created = session->created,
                  .updated = session->updated,
                  .is_member = member != NULL,
                  .number = member ? member->number : 0,
                  .messages = member ? member->messages : 0};
}

static GArray *seats_of(const View *view, Reach reach, const Matrix *matrix)
{
    g_autoptr(GPtrArray) reached = view_reach(view, reach);
    g_autoptr(GPtrArray) entries = reached ? entries_by_activity(reached) : g_ptr_array_new();
    GArray *seats = g_array_sized_new(FALSE, FALSE, sizeof(Seat), entries->len);
    for (guint i = 0; i < entries->len; i++) {
        Seat seat = seat_of(entries->pdata[i], matrix);
        g_array_append_val(seats, seat);
    }
    return seats;
}

Roster *roster_for(Catalog *catalog, Reach reach, const Matrix *matrix, const Roster *earlier)
{
    guint64 version = catalog_version(catalog);
    g_autoptr(View) view = catalog_view(catalog);
    if (earlier && earlier->catalog_version == version && earlier->view == view &&
        earlier->matrix == matrix && earlier->reach.kind == reach.kind &&
        earlier->reach.key == reach.key)
        return g_atomic_rc_box_acquire((Roster *)earlier);
    Roster *roster = g_atomic_rc_box_new(Roster);
    *roster = (Roster){version, view_ref(view), reach, matrix ? matrix_ref(matrix) : NULL,
                       seats_of(view, reach, matrix)};
    return roster;
}

static void roster_clear(gpointer data)
{
    Roster *roster = data;
    g_array_unref(roster->seats);
    g_clear_pointer(&roster->matrix, matrix_unref);
    view_unref(roster->view);
}

void roster_unref(Roster *roster)
{
    g_atomic_rc_box_release_full(roster, roster_clear);
}
