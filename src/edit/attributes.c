#include "attributes.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "convofs/base/error.h"

#define ACCESS_ACL "system.posix_acl_access"

static gboolean copy_with_prefix(const char *original, Fd copy, Text names, const char *prefix)
{
    g_autofree char *value = g_malloc(XATTR_SIZE_MAX);
    const char *end = names.data + names.length;
    for (const char *name = names.data; name < end; name += strlen(name) + 1) {
        if (!g_str_has_prefix(name, prefix))
            continue;
        gssize size = getxattr(original, name, value, XATTR_SIZE_MAX);
        if (size < 0 || fsetxattr(copy, name, value, (gsize)size, 0) < 0)
            return FALSE;
    }
    return TRUE;
}

/*
 * ACLs come last, as they may take away the right to set the others. Security labels are the
 * kernel's to give, and some are hashes of the content.
 */
gboolean attributes_copy(const char *original, Fd copy, GError **error)
{
    g_autofree char *list = g_malloc(XATTR_LIST_MAX);
    gssize length = listxattr(original, list, XATTR_LIST_MAX);
    if (length < 0 && errno == ENOTSUP)
        return TRUE;
    fremovexattr(copy, ACCESS_ACL); /* any that its directory gave it */
    Text names = {list, (gsize)length};
    return (length >= 0 && copy_with_prefix(original, copy, names, "user.") &&
            copy_with_prefix(original, copy, names, "system.")) ||
           error_from_errno(error, "cannot keep a file's extended attributes");
}
