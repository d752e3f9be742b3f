#include "splicing.h"

Splices row_splices_start(ChangeSet *set, const StateRow *row)
{
    Splices splices = splices_start(set->arena);
    splices_set_origin(&splices, row->bytes.data, 0);
    return splices;
}

Change *row_splices_finish(ChangeSet *set, const StateRow *row, Splices *splices)
{
    if (!splices->items->len)
        return NULL;
    return changes_splice_row(set, row->table, "value", changes_sql(set, "key = ?", "s", row->key),
                              row->bytes, splices);
}

Change *row_delete(ChangeSet *set, const char *table, const char *key)
{
    return changes_delete_rows(set, table, changes_sql(set, "key = ?", "s", key));
}

gboolean token_is_among(const Token *item, gpointer tokens)
{
    return g_hash_table_contains(tokens, item);
}
