#include "convofs/sources/row_rules.h"

static void row_rule_clear(gpointer rule)
{
    g_free(((RowRule *)rule)->where);
}

GArray *row_rules_new(void)
{
    GArray *rules = g_array_new(FALSE, FALSE, sizeof(RowRule));
    g_array_set_clear_func(rules, row_rule_clear);
    return rules;
}

void row_rules_add(GArray *rules, RowRule rule)
{
    g_array_append_val(rules, rule);
}
