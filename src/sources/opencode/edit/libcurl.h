/*
 * libcurl, loaded at its first use. With its TLS libraries it takes longer to load than all the
 * rest of the program, and most mounts never send a request.
 */
#pragma once

#include <curl/curl.h>
#include <glib.h>

#define LIBCURL_FUNCTIONS(X) \
    X(easy_cleanup)          \
    X(easy_getinfo)          \
    X(easy_init)             \
    X(easy_setopt)           \
    X(easy_strerror)         \
    X(global_init)           \
    X(multi_add_handle)      \
    X(multi_cleanup)         \
    X(multi_info_read)       \
    X(multi_init)            \
    X(multi_perform)         \
    X(multi_poll)            \
    X(multi_remove_handle)   \
    X(slist_append)          \
    X(slist_free_all)

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);

typedef struct {
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
} Libcurl;

/* It lasts as long as the process. Safe from any thread. */
const Libcurl *libcurl_load(GError **error);
