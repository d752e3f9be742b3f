/* What Cursor calls its files and folders. */
#pragma once

/* The editor's, in its User directory. */
#define GLOBAL_STORAGE "globalStorage"
#define WORKSPACE_STORAGE "workspaceStorage"
#define STATE_FILE "state.vscdb"
#define WORKSPACE_FILE "workspace.json"

/* Beside the global database. Newer builds keep some chats in the second, each in a directory. */
#define SEARCH_INDEX_FILE "conversation-search.db"
#define HOSTED_SESSIONS "anysphere.cursor-agent-host/sessions"

/* In the folder of one of the command line's chats. */
#define CHAT_FILE "store.db"
#define META_FILE "meta.json"

/* In the folder of a project. */
#define TRANSCRIPTS "agent-transcripts"
#define TRUST_FILE ".workspace-trusted"
