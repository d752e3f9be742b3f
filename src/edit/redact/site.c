#include "site.h"

#include "convofs/catalog/names.h"

Site *site_new(const Redaction *redaction, Store *store, const Conventions *conventions,
               const HeldFile *file, const char *why_fixed)
{
    Site *site = g_new(Site, 1);
    *site = (Site){
        .redaction = redaction,
        .store = store,
        .conventions = conventions,
        .ids = g_hash_table_lookup(redaction->ids, store->source->agent),
        .file = file,
        .why_fixed = file->holding->flags & HOLDING_FROZEN
                         ? g_strdup_printf("%s are never changed", file->holding->what)
                         : g_strdup(why_fixed),
        .owners = g_hash_table_new(NULL, NULL),
        .left = g_ptr_array_new_with_free_func(g_free),
    };
    return site;
}

void site_free(Site *site)
{
    g_ptr_array_unref(site->left);
    g_hash_table_unref(site->owners);
    g_free(site->why_fixed);
    g_free(site);
}

void site_leave(Site *site, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(site->left, why, g_str_equal, NULL))
        g_ptr_array_add(site->left, g_steal_pointer(&why));
}

gboolean site_has_work(const Site *site)
{
    return site->copies || site->seals || site->has_dead_copy;
}

gboolean site_visit(Site *site, gboolean writes, GError **error)
{
    site->writes = writes;
    site->copies = site->seals = 0;
    site->has_dead_copy = site->has_structure = FALSE;
    g_hash_table_remove_all(site->owners);
    g_ptr_array_set_size(site->left, 0);
    if (secret_is_in(site->redaction->secret, text_of(site->file->place)))
        site->has_structure = TRUE;

    g_autoptr(GError) failure = NULL;
    (held_file_is_database(site->file) ? visit_database : visit_file)(site, &failure);
    int code = error_code(failure);
    if (!failure || code == ENOENT)
        return TRUE;
    if (writes || code == EINTR || code == ECANCELED || code == EBUSY)
        return error_set(error, code, "%s: %s", site->file->path, failure->message);
    job_note_failure(site->redaction->job, failure);
    site_leave(site, "it cannot be checked: %s", failure->message);
    return TRUE;
}

char *redaction_label(const Redaction *redaction, const Entry *entry)
{
    g_autofree char *label = entry_label(entry);
    return name_shows_text(label, secret_text(redaction->secret))
               ? g_strconcat("by-id/", entry->link_name, NULL)
               : g_steal_pointer(&label);
}

gboolean name_is_among(Text name, const char *const *names)
{
    while (names && *names && !text_is(name, *names))
        names++;
    return names && *names;
}

Setting setting_within(const Site *site, Setting setting, Text name)
{
    const Conventions *conventions = site->conventions;
    setting.is_structure = !setting.is_payload && (name_is_among(name, conventions->owners) ||
                                                   name_is_among(name, conventions->structure));
    setting.is_payload |= name_is_among(name, conventions->payloads);
    setting.is_packed = name_is_among(name, conventions->packed);
    setting.is_excerpt = name_is_among(name, conventions->excerpts);
    return setting;
}
