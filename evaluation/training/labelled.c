#include "evaluation/training/labelled.h"

#include <zlib.h>

/* A patch is paired with this many of its point's earlier ones at most, which bounds the list. */
enum { MAX_PARTNERS = 8 };

struct ps_labelled {
    uint8_t **blocks; /* the patches of each scene, or set of pictures */
    ps_pair *pairs;
    size_t block_count, block_capacity, pair_count, pair_capacity;
    int64_t points;
    bool unpaired; /* each of `pairs` is one patch */
    uLong checksum;
};

/* The latest block, and the point or class of each of its patches. */
typedef struct {
    uint8_t *patches;
    const int *points;
    int patch_count, point_count;
} block;

int ps_labelled_create(ps_labelled **set, bool unpaired, ps_error *error)
{
    PS_ALLOC(*set, 1, error);
    (*set)->unpaired = unpaired;
    return PS_OK;
}

void ps_labelled_destroy(ps_labelled *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->block_count; i++)
        free(set->blocks[i]);
    free(set->blocks);
    free(set->pairs);
    free(set);
}

static int add_pair(ps_labelled *set, const block *from, int a, int b, ps_error *error)
{
    if (set->pair_count == INT32_MAX ||
        !ps_grow(&set->pairs, &set->pair_capacity, set->pair_count + 1, sizeof *set->pairs))
        return PS_NO_MEMORY(error);
    set->pairs[set->pair_count++] = (ps_pair){
        {from->patches + (size_t)a * PS_SCENE_AREA, from->patches + (size_t)b * PS_SCENE_AREA},
        set->points + from->points[a]};
    const int both[] = {a, b};
    set->checksum = crc32_z(set->checksum, (const Bytef *)both, sizeof both);
    return PS_OK;
}

static int pair_by_point(ps_labelled *set, const block *from, ps_error *error)
{
    /* Chains of each point's patches, latest first, counted from 1. */
    PS_SCRATCH(int, latest, from->point_count, error);
    PS_SCRATCH(int, earlier, from->patch_count, error);
    for (int patch = 0; patch < from->patch_count; patch++) {
        int other = earlier[patch] = latest[from->points[patch]];
        latest[from->points[patch]] = patch + 1;
        for (int k = 0; k < MAX_PARTNERS && other; k++, other = earlier[other - 1])
            PS_TRY(add_pair(set, from, other - 1, patch, error));
    }
    return PS_OK;
}

static int reserve(ps_labelled *set, block *added, int room, ps_error *error)
{
    if (!ps_grow(&set->blocks, &set->block_capacity, set->block_count + 1, sizeof *set->blocks) ||
        !(added->patches = ps_alloc((size_t)room, PS_SCENE_AREA)))
        return PS_NO_MEMORY(error);
    set->blocks[set->block_count++] = added->patches;
    return PS_OK;
}

/* Returns 1 if the block has any pairs, 0 if not, or a failure. */
static int add_pairs(ps_labelled *set, const block *from, const ps_labelled_pair *listed, int count,
                     ps_error *error)
{
    const size_t before = set->pair_count;
    set->checksum =
        crc32_z(set->checksum, from->patches, (size_t)from->patch_count * PS_SCENE_AREA);
    for (int patch = 0; set->unpaired && patch < from->patch_count; patch++)
        PS_TRY(add_pair(set, from, patch, patch, error));
    if (!set->unpaired && !count)
        PS_TRY(pair_by_point(set, from, error));
    for (int i = 0; !set->unpaired && i < count; i++)
        if (listed[i].same)
            PS_TRY(add_pair(set, from, listed[i].a, listed[i].b, error));
    set->points += from->point_count;
    return set->pair_count > before;
}

int ps_labelled_add(ps_labelled *set, const ps_scene *scene, ps_error *error)
{
    block added = {NULL, scene->points, scene->patch_count, scene->point_count};
    PS_TRY(reserve(set, &added, scene->sheet_count * PS_SHEET_PATCHES, error));
    for (int sheet = 0; sheet < scene->sheet_count; sheet++)
        PS_TRY(ps_scene_read_sheet(
            scene, sheet, added.patches + (size_t)sheet * PS_SHEET_PATCHES * PS_SCENE_AREA, error));
    const int any = add_pairs(set, &added, scene->pairs, scene->pair_count, error);
    return any ? PS_MIN(any, PS_OK)
               : PS_FAIL(error, "no point of scene %s has two patches", scene->name);
}

int ps_labelled_add_pictures(ps_labelled *set, const ps_pictures *pictures, ps_error *error)
{
    block added = {NULL, pictures->labels, pictures->count, pictures->classes.count};
    PS_TRY(reserve(set, &added, pictures->count, error));
    for (int i = 0; i < pictures->count; i++)
        PS_TRY(
            ps_pictures_read_patch(pictures, i, added.patches + (size_t)i * PS_SCENE_AREA, error));
    const int any = add_pairs(set, &added, NULL, 0, error);
    return any ? PS_MIN(any, PS_OK)
               : PS_FAIL(error, "no class of %s has two pictures", pictures->name);
}

uint32_t ps_labelled_checksum(const ps_labelled *set)
{
    return (uint32_t)set->checksum;
}

void ps_labelled_draw(const void *context, int count, ps_random *random, ps_batch *batch)
{
    const ps_labelled *set = context;
    for (int i = 0; i < count; i++) {
        const ps_pair *pair = &set->pairs[ps_random_below(random, (int)set->pair_count)];
        const int first = ps_random_below(random, 2);
        batch->pairs[i] = (ps_pair){{pair->patches[first], pair->patches[!first]}, pair->point};
        if (set->unpaired)
            batch->pairs[i].patches[1] =
                set->pairs[ps_random_below(random, (int)set->pair_count)].patches[0];
    }
    *batch = (ps_batch){batch->pairs, count, PS_SCENE_SIDE, 1};
}
