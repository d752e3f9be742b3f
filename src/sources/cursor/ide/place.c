#include "place.h"

#include "convofs/base/hash.h"
#include "convofs/base/hex.h"

void place_clear(Place *place)
{
    g_clear_pointer(&place->directory, g_free);
    g_clear_pointer(&place->host, g_free);
}

guint64 place_hash(guint64 hash, const Place *place)
{
    return place ? hash_string(hash_string(hash, place->directory), place->host) : hash;
}

static Text percent_decode(Arena *arena, Text escaped)
{
    g_autofree char *plain =
        escaped.length ? g_uri_unescape_segment(escaped.data, escaped.data + escaped.length, NULL)
                       : NULL;
    return plain ? text_copy(arena, text_of(plain)) : escaped;
}

/* A name that would not survive in a URI is written as JSON, in hex. */
static Text remote_name(Arena *arena, Text name)
{
    static const char *const MEMBERS[] = {"hostName", "hostPath", "containerName"};
    Text json;
    const Token *details = hex_decode(arena, name, &json) ? token_parse(arena, json, NULL) : NULL;
    for (gsize i = 0; i < G_N_ELEMENTS(MEMBERS); i++) {
        Text found = token_text(arena, token_get(details, MEMBERS[i]));
        if (found.length)
            return found;
    }
    return name;
}

/* "ssh-remote+Box" is "box". Other kinds keep their prefix, as in "wsl+ubuntu". */
static char *host_of(Arena *arena, Text authority)
{
    Text kind = {0};
    Text name = {0};
    if (text_split(authority, "+", &kind, &name)) {
        name = remote_name(arena, name);
        authority = text_is(kind, "ssh-remote")
                        ? name
                        : text_printf(arena, "%.*s+%.*s", TEXT_ARGS(kind), TEXT_ARGS(name));
    }
    /* The editor lowers the case in some spellings of a URI and not in others. */
    return authority.length ? g_ascii_strdown(authority.data, (gssize)authority.length) : NULL;
}

static void place_set(Place *place, Arena *arena, Text authority, Text path)
{
    if (path.length >= 3 && path.data[0] == '/' && path.data[2] == ':')
        path = text_skip(path, 1);
    /* A workspace that was never saved is a numbered directory with this file in it. */
    if (text_has_suffix(path, "/workspace.json"))
        path.length -= strlen("/workspace.json");
    place->directory = text_dup(path);
    place->host = place->directory ? host_of(arena, authority) : NULL;
}

static void read_string(Place *place, Arena *arena, Text uri)
{
    Text rest = {0};
    if (!text_split(uri, "://", NULL, &rest)) {
        place_set(place, arena, (Text){0}, uri);
        return;
    }
    Text authority = rest;
    text_split(rest, "/", &authority, NULL);
    place_set(place, arena, percent_decode(arena, authority),
              percent_decode(arena, text_skip(rest, authority.length)));
}

void place_read(Place *place, Arena *arena, const Token *uri)
{
    if (!place->directory)
        read_string(place, arena, token_text(arena, uri));
    if (!place->directory)
        read_string(place, arena, token_text(arena, token_get(uri, "external")));
    Text authority = token_text(arena, token_get(uri, "authority"));
    if (!place->directory)
        place_set(place, arena, authority, token_text(arena, token_get(uri, "path")));
    if (!place->directory)
        place_set(place, arena, authority, token_text(arena, token_get(uri, "fsPath")));
}
