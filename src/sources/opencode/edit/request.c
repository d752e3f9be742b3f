#include "request.h"

#include <arpa/inet.h>

#include "convofs/base/error.h"
#include "convofs/base/limits.h"
#include "libcurl.h"

#define MAX_REPLY_BYTES MIB
#define PATIENCE_MS 10000L

static gboolean is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_str_equal(host, "localhost"); /* which libcurl never looks up */
}

/* It is put together anew, so that libcurl cannot read the address differently. */
const char *request_origin(Arena *arena, const char *url)
{
    g_autoptr(GUri) uri = url ? g_uri_parse(url, G_URI_FLAGS_NONE, NULL) : NULL;
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !g_str_equal(g_uri_get_scheme(uri), "http") || !is_loopback(host))
        return NULL;
    g_autofree char *origin =
        g_uri_join(G_URI_FLAGS_NONE, "http", NULL, host, g_uri_get_port(uri), "", NULL, NULL);
    return text_copy(arena, text_of(origin)).data;
}

typedef struct {
    const Libcurl *curl;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    GString *body;
} Transfer;

static void transfer_clear(Transfer *transfer)
{
    const Libcurl *curl = transfer->curl;
    curl->multi_remove_handle(transfer->multi, transfer->easy);
    curl->easy_cleanup(transfer->easy);
    curl->multi_cleanup(transfer->multi);
    curl->slist_free_all(transfer->headers);
    g_string_free(transfer->body, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transfer, transfer_clear)

static size_t receive(char *bytes, size_t size, size_t count, void *data)
{
    GString *body = data;
    g_string_append_len(body, bytes, (gssize)(size * count));
    return body->len <= MAX_REPLY_BYTES ? size * count : 0;
}

static Transfer transfer_start(const Libcurl *curl, const Service *service, RequestKind kind,
                               const char *path)
{
    CURL *easy = curl->easy_init();
    Transfer transfer = {curl, curl->multi_init(), easy,
                         curl->slist_append(NULL, "Content-Type: application/json"),
                         g_string_new(NULL)};
    g_autofree char *url = g_strconcat(service->origin, path, NULL);
    curl->easy_setopt(easy, CURLOPT_URL, url);
    curl->easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl->easy_setopt(easy, CURLOPT_PROXY, ""); /* whatever the environment says */
    curl->easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L);
    curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(easy, CURLOPT_TIMEOUT_MS, kind == REQUEST_WAIT ? 0L : PATIENCE_MS);
    curl->easy_setopt(easy, CURLOPT_USERNAME, "opencode");
    curl->easy_setopt(easy, CURLOPT_PASSWORD, service->password);
    curl->easy_setopt(easy, CURLOPT_HTTPHEADER, transfer.headers);
    curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl->easy_setopt(easy, CURLOPT_WRITEDATA, transfer.body);
    if (kind != REQUEST_GET)
        curl->easy_setopt(easy, CURLOPT_POSTFIELDS, "{}");
    curl->multi_add_handle(transfer.multi, easy);
    return transfer;
}

static gboolean transfer_wait(const Transfer *transfer, const Interrupt *interrupt, GError **error)
{
    const Libcurl *curl = transfer->curl;
    int count = 0;
    while (curl->multi_perform(transfer->multi, &count) == CURLM_OK && count) {
        if (!interrupt_check(interrupt, error))
            return FALSE;
        curl->multi_poll(transfer->multi, NULL, 0, INTERRUPT_POLL_US / G_TIME_SPAN_MILLISECOND,
                         NULL);
    }
    const CURLMsg *done = curl->multi_info_read(transfer->multi, &count);
    CURLcode result = done ? done->data.result : CURLE_FAILED_INIT;
    return result == CURLE_OK || error_set(error, EIO, "OpenCode's service did not answer: %s",
                                           curl->easy_strerror(result));
}

gboolean request_send(const Service *service, RequestKind kind, const char *path,
                      const Token **reply, GError **error)
{
    const Libcurl *curl = libcurl_load(error);
    if (!curl)
        return FALSE;
    g_auto(Transfer) transfer = transfer_start(curl, service, kind, path);
    if (!transfer_wait(&transfer, service->interrupt, error))
        return FALSE;
    long status = 0;
    curl->easy_getinfo(transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    *reply =
        token_parse(service->arena, text_copy(service->arena, text_of_buffer(transfer.body)), NULL);
    return status / 100 == 2 ||
           error_set(error, EIO, "OpenCode's service answered %s with HTTP %ld", path, status);
}
