#include "convofs/catalog/conversation.h"

#include <stdatomic.h>

struct Conversation {
    GMutex lock;
    GPtrArray *copies;
    Revision revision;
    _Atomic gint64 updated; /* the served copy's, for sorting without a lock */
};

static guint64 next_number(void)
{
    static atomic_uint_fast64_t last;
    return ++last;
}

Conversation *conversation_new(void)
{
    Conversation *conversation = g_atomic_rc_box_new0(Conversation);
    g_mutex_init(&conversation->lock);
    return conversation;
}

Conversation *conversation_ref(Conversation *conversation)
{
    return g_atomic_rc_box_acquire(conversation);
}

static void conversation_clear(gpointer data)
{
    Conversation *conversation = data;
    g_ptr_array_unref(conversation->copies);
    g_mutex_clear(&conversation->lock);
}

void conversation_unref(Conversation *conversation)
{
    g_atomic_rc_box_release_full(conversation, conversation_clear);
}

Session *conversation_session(Conversation *conversation, Revision *revision)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&conversation->lock);
    if (revision)
        *revision = conversation->revision;
    return session_ref(conversation->copies->pdata[0]);
}

GPtrArray *conversation_copies(Conversation *conversation)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&conversation->lock);
    return g_ptr_array_ref(conversation->copies);
}

Revision conversation_revision(Conversation *conversation)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&conversation->lock);
    return conversation->revision;
}

gint64 conversation_updated(Conversation *conversation)
{
    return conversation->updated;
}

static gboolean is_same_place(const Session *a, const Session *b)
{
    return a->store == b->store && a->variant == b->variant && g_str_equal(a->locator, b->locator);
}

void conversation_set_copies(Conversation *conversation, Session *const *copies, guint count)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&conversation->lock);
    if (conversation->copies && conversation->copies->len == count &&
        memcmp(conversation->copies->pdata, copies, count * sizeof(gpointer)) == 0)
        return;
    g_autoptr(GPtrArray) old = conversation->copies;
    conversation->copies = g_ptr_array_new_full(count, (GDestroyNotify)session_unref);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(conversation->copies, session_ref(copies[i]));
    conversation->updated = copies[0]->updated;
    conversation->revision.number = next_number();
    if (!old || !is_same_place(old->pdata[0], copies[0]))
        conversation->revision.epoch = conversation->revision.number;
}

void conversation_doubt(Conversation *conversation)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&conversation->lock);
    conversation->revision.number = conversation->revision.epoch = next_number();
}
