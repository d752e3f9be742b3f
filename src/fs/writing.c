/* The requests that would change something. Only control files and `rm -r SESSION` do. */
#include "control.h"
#include "removal.h"

static void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int changes,
                       struct fuse_file_info *file G_GNUC_UNUSED)
{
    g_auto(Call) call = call_for_request(request, id);
    gboolean truncates = (changes & FUSE_SET_ATTR_SIZE) != 0;
    Attributes attributes;
    if (!call.node->type->command || (truncates && wanted->st_size != 0) ||
        changes & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID) ||
        !call_stat(&call, &attributes, NULL)) {
        fuse_reply_err(request, EPERM);
        return;
    }
    /* The outcome stays. Calling it empty keeps readers off the page that the write will lock. */
    if (truncates)
        attributes.size = 0;
    struct stat status = node_status(call.service, call.node, &attributes);
    fuse_reply_attr(request, &status, 0);
}

static void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file G_GNUC_UNUSED)
{
    g_auto(Call) call = call_for_request(request, id);
    int code = EPERM;
    if (call.node->type->command)
        code = control_write(&call, (Text){bytes, size}, offset);
    else
        call.node->nudges++; /* the refused bytes are in the page cache until the mtime moves */
    if (code)
        fuse_reply_err(request, code);
    else
        fuse_reply_write(request, size);
}

static void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    g_auto(Call) call = call_for_request(request, parent);
    fuse_reply_err(request, removal_remove(&call, name));
}

/* Left out, these would fail as "not implemented", which some tools take as leave to try again. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    fuse_reply_err(request, EPERM);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    fuse_reply_err(request, EPERM);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    fuse_reply_err(request, EPERM);
}

static void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    fuse_reply_err(request, EPERM);
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned int flags)
{
    fuse_reply_err(request, EPERM);
}

/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop

void writing_install(struct fuse_lowlevel_ops *operations)
{
    operations->setattr = on_setattr;
    operations->write = on_write;
    operations->unlink = on_remove;
    operations->rmdir = on_remove;
    operations->mknod = on_mknod;
    operations->mkdir = on_mkdir;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->rename = on_rename;
}
