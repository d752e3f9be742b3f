/*
 * The tree is declared, not coded: each kind of node is a NodeType, and a directory's fixed names
 * are a table. The FUSE handlers know nothing of any particular name.
 */
#pragma once

#include "convofs/base/error.h"
#include "nodes.h"

/* One request, and what it has looked up so far. */
typedef struct {
    Service *service;
    fuse_req_t request;     /* NULL outside a handler */
    Node *node;             /* the one that is asked about; it may be a candidate */
    gboolean is_lookup;     /* its directory is locked meanwhile, so it should not wait */
    gboolean is_incomplete; /* a failed read has left something out of a listing */
    guint64 changes;        /* the service's count, from before `view` was taken */
    View *view;
    Layout *layout;
} Call;

Call call_begin(Service *service);
Call call_for_request(fuse_req_t request, fuse_ino_t id);
void call_end(Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_end)

/* What the node is in. These last as long as the call, and fail with ENOENT for what has gone. */
const Workspace *call_workspace(Call *call, GError **error);
const Entry *call_entry(Call *call, GError **error);
const Layout *call_layout(Call *call, Format format, GError **error);

/* The version of the node's scope. Take it before reading anything that it covers. */
guint64 call_version(Call *call);

/* Fails once the caller has had a signal, or the mount is ending. Lasts as long as the call. */
Interrupt call_interrupt(Call *call);

/* The innermost session directory that is, or holds, the node; NULL for none. */
const Node *node_session(const Node *node);

/* What a search or a command at this node is about. */
Reach node_reach(const Node *node);

typedef enum {
    ENTRY_LISTED,
    ENTRY_UNLISTED, /* opens by name, and costs `ls -l`, `find` and `grep -r` nothing */
    ENTRY_GUARD, /* listed, and first in inode order too: a sweep must fail on it before all else */
} EntryKind;

typedef struct {
    const char *name;
    const NodeType *type;
    EntryKind kind;
    gboolean (*exists)(Call *directory, const char *name); /* optional */
} NodeEntry;

/* Every member is optional but `mode`. */
struct NodeType {
    mode_t mode;
    /* Makes the node the head of a scope. 0 says that it is gone. Must do no I/O. */
    guint64 (*version)(Call *call);
    /* The kernel asks again at every use of the name, so the node needs no scope to be fresh. */
    gboolean is_volatile;
    /* Sets the edition of a candidate that is looked up, for a file that is not generated. */
    gboolean (*choose_edition)(Call *call, GError **error);
    gboolean (*stat)(Call *call, Attributes *attributes, GError **error);

    /* A directory: fixed names, up to one with no name, and then any others, as candidates. */
    const NodeEntry *entries;
    gboolean lists_afresh;                        /* the kernel does not cache the listing */
    gboolean is_wide;                             /* long, and often listed for its names alone */
    gboolean (*open)(Call *call, GError **error); /* may wait, which list() should not */
    /* Removing it does only this, and removing anything in it does nothing. */
    void (*forget)(Call *call);
    gboolean (*list)(Call *call, GPtrArray *children, GError **error);
    Node *(*find)(Call *call, const char *name, GError **error); /* NULL alone is ENOENT */

    /* A small file or a link, made whole when it is looked up and constant from then on. */
    gboolean (*generate)(Call *call, GString *content, GError **error);
    /* A rendered file, as it is now. Such a type starts with RENDERED_FILE. */
    Rendition *(*rendition)(Call *call, GError **error);
    /* Any other file. Appends what it has of `range`. */
    gboolean (*read)(Call *call, Span range, GString *out, GError **error);
    /* Worth storing in the kernel unasked; and a reader of this one will want those others. */
    gboolean is_prefilled;
    gboolean foretells_neighbours;
    /* A control file. Appends to `outcome`, where an error's message will follow. */
    gboolean (*command)(Call *call, const char *line, GString *outcome, GError **error);
};

#define MODE_DIRECTORY (S_IFDIR | 0755)
#define MODE_FILE (S_IFREG | 0444)
#define MODE_CONTROL (S_IFREG | 0644)
#define MODE_LINK (S_IFLNK | 0777)

gboolean rendered_choose_edition(Call *call, GError **error);
gboolean rendered_stat(Call *call, Attributes *attributes, GError **error);
gboolean rendered_read(Call *call, Span range, GString *out, GError **error);

#define RENDERED_FILE                                                                   \
    .mode = MODE_FILE, .is_prefilled = TRUE, .choose_edition = rendered_choose_edition, \
    .stat = rendered_stat, .read = rendered_read

/* The children of the call's directory, as candidates. */
Node *call_find(Call *call, const char *name, GError **error);
GPtrArray *call_list(Call *call, GError **error);

gboolean call_stat(Call *call, Attributes *attributes, GError **error);
gboolean call_read(Call *call, Span range, GString *out, GError **error);
struct stat node_status(const Service *service, const Node *node, const Attributes *attributes);

/* The node's st_ino. */
guint64 node_serial(const Node *node);

/* Appends the part of `range` that `bytes` has. */
void append_range(GString *out, GBytes *bytes, Span range);

/* The path from `directory` to the top of the tree, with a slash after it. */
void append_way_up(GString *out, const Node *directory);

extern const NodeType root_directory;
extern const NodeType workspaces_directory;
extern const NodeType session_directory;
extern const NodeType messages_directory;
extern const NodeType attachments_directory;
extern const NodeType recent_directory;
extern const NodeType by_id_directory;
extern const NodeType status_file;
extern const NodeType status_json_file;
extern const NodeType sessions_jsonl_file;
extern const NodeType usage_file;
extern const NodeType search_directory;
extern const NodeType trash_directory;
extern const NodeType root_control_directory;
extern const NodeType workspace_control_directory;
extern const NodeType session_control_directory;

/* For the directories that hold sessions. */
void session_list(Node *directory, const GPtrArray *entries, GPtrArray *children);
Node *session_find(Node *directory, const GPtrArray *entries, const char *name);
gboolean session_stat(Call *call, Attributes *attributes, GError **error);

/* Versions: of the names and places of all sessions, and of everything about them. */
guint64 view_version(Call *call);
guint64 history_version(Call *call);
