#include "notes.h"

void notes_append(GString *out, const FindingType *type, const GPtrArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        const char *finding = findings->pdata[i];
        for (gsize offset = type->name; offset < type->stamp; offset += sizeof(char *)) {
            text_append(out, text_of(G_STRUCT_MEMBER(const char *, finding, offset)));
            g_string_append_c(out, '\0');
        }
        text_append(out, (Text){finding + type->stamp, type->size - type->stamp});
    }
}

static gboolean take_finding(Text *rest, const FindingType *type, char *finding)
{
    for (gsize offset = type->name; offset < type->stamp; offset += sizeof(char *)) {
        gsize length = strnlen(rest->data, rest->length);
        if (length == rest->length || (!length && offset == type->name))
            return FALSE;
        if (length)
            G_STRUCT_MEMBER(char *, finding, offset) = g_memdup2(rest->data, length + 1);
        *rest = text_skip(*rest, length + 1);
    }
    gsize numbers = type->size - type->stamp;
    if (rest->length < numbers)
        return FALSE;
    memcpy(finding + type->stamp, rest->data, numbers);
    *rest = text_skip(*rest, numbers);
    return TRUE;
}

GPtrArray *notes_parse(Text bytes, const FindingType *type)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(type->unref);
    while (bytes.length) {
        char *finding = g_atomic_rc_box_alloc0(type->size);
        g_ptr_array_add(findings, finding);
        if (!take_finding(&bytes, type, finding))
            return NULL;
    }
    return g_steal_pointer(&findings);
}
