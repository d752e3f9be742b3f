#include "libcurl.h"

#include <dlfcn.h>

#include "convofs/base/error.h"

/* Debian gives its GnuTLS build a name of its own. */
static const char *const NAMES[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};

static gboolean find_functions(void *library, Libcurl *curl)
{
    gboolean has_all = TRUE;
#define FIND(name) has_all &= (curl->name = dlsym(library, "curl_" #name)) != NULL;
    LIBCURL_FUNCTIONS(FIND)
#undef FIND
    return has_all;
}

const Libcurl *libcurl_load(GError **error)
{
    static GMutex lock;
    static Libcurl curl;
    static gboolean is_loaded;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (gsize i = 0; i < G_N_ELEMENTS(NAMES) && !is_loaded; i++) {
        void *library = dlopen(NAMES[i], RTLD_NOW | RTLD_LOCAL);
        is_loaded = library && find_functions(library, &curl) &&
                    curl.global_init(CURL_GLOBAL_NOTHING) == CURLE_OK;
    }
    if (!is_loaded)
        error_set(error, ELIBACC,
                  "OpenCode's service is reached through %s, which cannot be loaded", NAMES[0]);
    return is_loaded ? &curl : NULL;
}
