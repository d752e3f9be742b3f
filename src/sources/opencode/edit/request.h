/* Requests to OpenCode 2's service, which can go nowhere but to this machine's loopback. */
#pragma once

#include "convofs/base/interrupt.h"
#include "convofs/base/token.h"

typedef struct {
    Arena *arena;       /* holds the strings, and the replies */
    const char *origin; /* from request_origin() */
    const char *password;
    const Interrupt *interrupt;
} Service;

/* "http://HOST:PORT", or NULL unless `url` is plain HTTP at a loopback address. */
const char *request_origin(Arena *arena, const char *url);

typedef enum {
    REQUEST_GET,
    REQUEST_POST,
    REQUEST_WAIT, /* a POST that may take any time */
} RequestKind;

/* Fails unless the status is 2xx. `reply` is NULL where the body is not JSON. */
gboolean request_send(const Service *service, RequestKind kind, const char *path,
                      const Token **reply, GError **error);
