#include "rules/pattern_index.h"

#include <xxhash.h>

#include "base/alloc.h"
#include "base/search.h"

struct pattern_entry {
    uint64_t hash; /* of the two texts */
    unsigned id;
    size_t ends; /* the index of their sizes, so that no search finds an entry twice, even if hashes collide */
};

struct pattern_ends {
    size_t prefix, suffix;
};

static uint64_t hash_ends(struct slice prefix, struct slice suffix)
{
    return XXH3_64bits_withSeed(suffix.data, suffix.size, XXH3_64bits(prefix.data, prefix.size));
}

/* A member's key and its holder's start alike, but end differently. */
void pattern_index_add(struct pattern_index *index, const struct pattern *pattern, unsigned id)
{
    const struct template *template = &pattern_of_key(pattern)->template;
    struct slice prefix = template_prefix(template);
    struct slice suffix = template->field_count && !pattern->holder ? buf_slice(&template->after) : slice_of("");
    size_t ends = 0;
    while (ends < index->end_count &&
           (index->ends[ends].prefix != prefix.size || index->ends[ends].suffix != suffix.size))
        ends++;
    if (ends == index->end_count)
        *APPEND(index->ends, index->end_count) = (struct pattern_ends){prefix.size, suffix.size};
    *APPEND(index->entries, index->entry_count) = (struct pattern_entry){hash_ends(prefix, suffix), id, ends};
    index->is_sorted = false;
}

static int compare_entries(const void *a, const void *b)
{
    const struct pattern_entry *x = a, *y = b;
    return x->hash != y->hash ? (x->hash < y->hash ? -1 : 1) : (x->id > y->id) - (x->id < y->id);
}

static void insert_in_order(void *context, unsigned id)
{
    struct column_list *list = context;
    size_t at = list->count++;
    for (; at > 0 && list->at[at - 1] > id; at--)
        list->at[at] = list->at[at - 1];
    list->at[at] = id;
}

void pattern_index_sort(struct pattern_index *index)
{
    if (!index->is_sorted && index->entry_count > 0) {
        qsort(index->entries, index->entry_count, sizeof *index->entries, compare_entries);
        index->found.at = xrealloc(index->found.at, index->entry_count * sizeof *index->found.at);
        index->is_sorted = true;
    }
}

void pattern_index_visit(const struct pattern_index *index, struct slice key, void (*visit)(void *context, unsigned id),
                         void *context)
{
    for (size_t i = 0; i < index->end_count; i++) {
        struct pattern_ends ends = index->ends[i];
        if (ends.prefix + ends.suffix > key.size)
            continue;
        uint64_t hash = hash_ends((struct slice){key.data, ends.prefix}, slice_after(key, key.size - ends.suffix));
        size_t first = lower_bound(&hash, index->entries, index->entry_count, sizeof *index->entries, compare_u64);
        for (size_t at = first; at < index->entry_count && index->entries[at].hash == hash; at++)
            if (index->entries[at].ends == i)
                visit(context, index->entries[at].id);
    }
}

const struct column_list *pattern_index_find(struct pattern_index *index, struct slice key)
{
    pattern_index_sort(index);
    index->found.count = 0;
    pattern_index_visit(index, key, insert_in_order, &index->found);
    return &index->found;
}

void pattern_index_free(struct pattern_index *index)
{
    free(index->entries);
    free(index->ends);
    free(index->found.at);
    *index = (struct pattern_index){0};
}
