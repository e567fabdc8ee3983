#include "matchers/id_table.h"

static int by_id(const void *a, const void *b)
{
    const struct ps_id_entry *first = a, *second = b;
    return (first->id > second->id) - (first->id < second->id);
}

int ps_id_table_build(ps_id_table *table, const int64_t *ids, size_t stride, int count,
                      ps_error *error)
{
    PS_GROW(table->entries, table->capacity, count + 1, error);
    for (int i = 0; i < count; i++)
        table->entries[i] = (struct ps_id_entry){ids[i * (stride / sizeof *ids)], i};
    qsort(table->entries, (size_t)(table->count = count), sizeof *table->entries, by_id);
    return PS_OK;
}

void ps_id_table_free(ps_id_table *table)
{
    free(table->entries);
}

int ps_id_table_find(const ps_id_table *table, int64_t id)
{
    const struct ps_id_entry *entry = bsearch(&(struct ps_id_entry){.id = id}, table->entries,
                                              (size_t)table->count, sizeof *entry, by_id);
    return entry ? entry->index : -1;
}
