#include "images.h"

#include "../files.h"
#include "convofs/base/error.h"
#include "convofs/base/file.h"

#define SIGNATURE_BYTES 8

static const struct {
    const char *signature;
    const char *extension;
    const char *mime;
} FORMATS[] = {
    {"\x89PNG", ".png", "image/png"},    {"\xFF\xD8", ".jpg", "image/jpeg"},
    {"\xFF\xD8", ".jpeg", "image/jpeg"}, {"GIF8", ".gif", "image/gif"},
    {"RIFF", ".webp", "image/webp"},
};

/* Cursor stores no type, so it comes from the first bytes or from the name. */
static Attachment *add_image(Step *step, Text name, Text start)
{
    for (gsize i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (text_has_prefix(start, FORMATS[i].signature) ||
            text_has_suffix(name, FORMATS[i].extension))
            return step_add_attachment(step, name, text_of(FORMATS[i].mime));
    }
    return step_add_attachment(step, name, (Text){0});
}

/* JavaScript writes an array of bytes as {"0":137,"1":80,...}. */
static void add_bytes(Step *step, const Token *members)
{
    gsize limit = step->wants_bytes ? token_raw(members).length / 2 : SIGNATURE_BYTES;
    char *bytes = arena_alloc(step->arena, limit);
    gsize length = 0;
    TOKEN_FOREACH (member, members) {
        if (length == limit)
            break;
        bytes[length++] = (char)token_integer(member, 0);
    }
    Text image = {bytes, length};
    attachment_set_bytes(add_image(step, (Text){0}, image), step, image);
}

/*
 * The end of a stored path, from its workspace on, or NULL for one that is not in a workspace's
 * images. The start names the machine that wrote it, and beside the images lie databases.
 */
static const char *path_in_storage(const char *path)
{
    const char *storage = g_strrstr(path, "/" WORKSPACE_STORAGE "/");
    const char *relative = storage ? storage + strlen("/" WORKSPACE_STORAGE "/") : "";
    return g_str_has_prefix(strchrnul(relative, '/'), "/images/") ? relative : NULL;
}

static void add_file(Step *step, const char *storage, Text stored_path)
{
    g_autofree char *path = g_strdelimit(text_dup(stored_path), "\\", '/');
    g_autofree char *name = g_path_get_basename(path);
    Attachment *image = add_image(step, text_copy(step->arena, text_of(name)), (Text){0});
    const char *relative = storage ? path_in_storage(path) : NULL;
    g_auto(Fd) fd = relative ? file_open_beneath(storage, relative, NULL) : -1;
    image->stored = fd >= 0;
    g_autoptr(GError) error = NULL;
    if (image->stored && step->wants_bytes &&
        !file_read_all(fd, step->arena, &image->bytes, &error))
        step_skip(step, "an image: %s", error->message);
}

static gboolean is_embedded(const Token *images, Text uuid)
{
    TOKEN_FOREACH (image, images) {
        if (token_first(token_get(image, "data")) && token_is(token_get(image, "uuid"), uuid.data))
            return TRUE;
    }
    return FALSE;
}

static void add_selected(Step *step, const char *storage, const Token *image, const Token *embedded)
{
    Text path = token_text(step->arena, token_get(image, "path"));
    if (path.length && !is_embedded(embedded, token_text(step->arena, token_get(image, "uuid"))))
        add_file(step, storage, path);
}

void images_decode(const Token *bubble, const char *storage, Step *step)
{
    const Token *embedded = token_get(bubble, "images");
    TOKEN_FOREACH (image, embedded) {
        if (token_first(token_get(image, "data")))
            add_bytes(step, token_get(image, "data"));
    }
    TOKEN_FOREACH (image, token_get(bubble, "context.selectedImages"))
        add_selected(step, storage, image, embedded);
    /* The chat panel of 2024 took one image. */
    add_selected(step, storage, token_get(bubble, "image"), embedded);
}
