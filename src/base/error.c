#include "convofs/base/error.h"

static GQuark errno_domain(void)
{
    return g_quark_from_static_string("convofs-errno");
}

gboolean error_set(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(errno_domain(), code, format, arguments));
    va_end(arguments);
    return FALSE;
}

gboolean error_from_errno(GError **error, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *subject = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return error_set(error, code, "%s: %s", subject, g_strerror(code));
}

gboolean error_pass(GError **error, const GError *failure)
{
    return error_set(error, error_code(failure), "%s", failure->message);
}

int error_code(const GError *error)
{
    if (!error)
        return 0;
    return error->domain == errno_domain() ? error->code : EIO;
}

gboolean error_is_bad_record(const GError *error)
{
    return error_code(error) == EBADMSG || error_code(error) == EFBIG;
}

gboolean error_is_disk_failure(const GError *error)
{
    return error_code(error) == EIO || error_code(error) == ENOSPC || error_code(error) == EDQUOT;
}
