#include "api/index.h"

#include "detectors/extractor.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "api/models.h"

/* The frames of a video are much alike, and one scene could fill a shortlist. So half of the list
 * is kept for frames that are this far from those already on it, among this many of the best. */
enum { SPACING = 50, CONSIDERED = 4096 };

typedef struct {
    ps_answer answer;
    int64_t id, source;
    size_t name_at;
    int rank, coherent;
} candidate;

struct ps_index {
    ps_config config;
    ps_index_file *file;
    ps_models models;
    ps_extractor extractor;
    ps_describer *describer;
    ps_verifier *verifier;
    ps_index_totals totals;
    ps_bytes place, names;
    ps_ranked ranked[CONSIDERED];
    candidate candidates[2 * PS_MAX_ANSWERS];
    ps_answer answers[PS_MAX_ANSWERS];
};

#define NAME_OF(kind) #kind,

static int open_fixed_model(ps_model **model, const char *kind, ps_error *error)
{
    static const char *const names[] = {PS_FIXED_KINDS(NAME_OF)};
    for (int i = 0; i < PS_COUNT(names); i++)
        if (!strcmp(kind, names[i]))
            return ps_model_open(model, kind, error);
    return PS_FAIL(error, "one of kind '%s' has no weights there", kind);
}

static int open_stored_model(ps_index *index, ps_model **model, const char *path, ps_error *error)
{
    ps_index_model stored;
    PS_TRY(ps_index_file_model(index->file, &stored, error));
    const int status = stored.weights.size
                           ? ps_model_decode(model, stored.weights.data, stored.weights.size, error)
                           : open_fixed_model(model, stored.kind, error);
    if (status)
        ps_error_prefix(error, "the model in %s", path);
    return status;
}

/* Leaves the stored model in use. */
static int settle_model(ps_index *index, const char *path, bool named, ps_error *error)
{
    PS_SCOPED(ps_model) *given = index->models.model;
    uint64_t ours = 0, theirs = 0;
    index->models.model = NULL;
    PS_TRY(open_stored_model(index, &index->models.model, path, error));
    if (named) {
        PS_TRY(ps_model_fingerprint(index->models.model, &ours, error));
        PS_TRY(ps_model_fingerprint(given, &theirs, error));
    }
    if (ours != theirs)
        return PS_FAIL(
            error,
            "%s was made with other weights than those of %s; name no model, and it uses its own",
            path, index->config.describer.model);
    return ps_index_file_commit(index->file, error);
}

static int open_file(ps_index *index, const char *path, bool adding, ps_error *error)
{
    const ps_model *model = index->models.model;
    PS_SCOPED(ps_bytes) weights = {0};
    if (adding && ps_model_is_learned(model))
        PS_TRY(ps_model_encode(model, &weights, error));
    return ps_index_file_open(
        &index->file, path,
        adding ? &(ps_index_model){model->kind->name, {weights.data, weights.size}} : NULL,
        (ps_isa)index->config.cpu.isa, (uint64_t)index->config.pipeline.seed, error);
}

static int open_index(ps_index *index, const char *path, bool adding, ps_error *error)
{
    ps_config *config = &index->config;
    const bool named = *config->describer.model;
    if (!named)
        (void)snprintf(config->describer.model, PS_TEXT_SIZE, "default");
    if (named || adding)
        PS_TRY(ps_models_open(&index->models, config, (ps_model_use){0}, error));
    PS_TRY(open_file(index, path, adding, error));
    PS_TRY(settle_model(index, path, named, error));
    const ps_matcher_setup setup = ps_matcher_setup_for(config, index->models.model, false);
    PS_TRY(ps_verifier_create(&index->verifier, &setup, config->places.min_matches, error));
    PS_TRY(ps_extractor_open(&index->extractor, &config->detector, (ps_isa)config->cpu.isa, error));
    return ps_describer_create(&index->describer, index->models.model, setup.arithmetic, error);
}

int ps_index_open(ps_index **out, const char *path, const ps_config *config, bool adding,
                  ps_error *error)
{
    ps_index *index = ps_alloc(1, sizeof *index);
    if (!index)
        return PS_NO_MEMORY(error);
    index->config = *config;
    PS_RETURN_NEW(out, index, ps_index_close, open_index(index, path, adding, error));
}

void ps_index_close(ps_index *index)
{
    if (!index)
        return;
    ps_index_file_close(index->file);
    ps_describer_destroy(index->describer);
    ps_extractor_close(&index->extractor);
    ps_verifier_destroy(index->verifier);
    ps_models_close(&index->models);
    ps_bytes_free(&index->place);
    ps_bytes_free(&index->names);
    free(index);
}

static int extract(ps_index *index, const ps_image *picture, const ps_mask *mask, ps_place **place,
                   ps_error *error)
{
    const ps_descriptor_type type = ps_model_descriptor_type(index->models.model);
    const int side = ps_model_patch_side(index->models.model);
    const ps_keypoint *keypoints;
    const int count = ps_extractor_detect(&index->extractor, picture, mask,
                                          &index->models.model->ranking, &keypoints, error);
    PS_TRY(count);
    PS_SCRATCH(uint8_t, descriptors, count * ps_descriptor_size(type), error);
    PS_SCRATCH(uint8_t, patches, (size_t)count * side * side, error);
    ps_cut_patches(index->extractor.space, keypoints, count, side, patches);
    ps_describe(index->describer, patches, count, descriptors);
    const ps_place_extent extent = {
        picture->width, picture->height,
        ps_detection_pixel(&index->config.detector, picture->width, picture->height)};
    return ps_place_pack(place, &index->place, &(ps_features){count, keypoints, descriptors, NULL},
                         type, extent, error);
}

static uint32_t checksum_of(const ps_image *picture)
{
    uLong sum = (uLong)picture->width;
    for (int y = 0; y < picture->height; y++)
        sum = crc32_z(sum, picture->pixels + y * picture->stride, (size_t)picture->width);
    return (uint32_t)sum;
}

int ps_index_add(ps_index *index, ps_frame_origin origin, const ps_image *picture,
                 const ps_mask *mask, ps_error *error)
{
    /* Settings that differ in vain cost only time, since the places are then compared. */
    const ps_config *config = &index->config;
    const ps_arithmetic arithmetic = ps_config_arithmetic(config);
    origin.checksum = checksum_of(picture);
    origin.settings = (uint32_t)crc32_z(ps_mask_checksum(mask), (const Bytef *)&config->detector,
                                        sizeof config->detector);
    origin.settings =
        (uint32_t)crc32_z(origin.settings, (const Bytef *)&arithmetic, sizeof arithmetic);
    ps_place *place = NULL;
    int present = ps_index_file_has(index->file, &origin, error);
    if (!present) {
        PS_TRY(extract(index, picture, mask, &place, error));
        present = ps_index_file_has_place(index->file, &origin, place, error);
    }
    PS_TRY(present);
    index->totals.present += present;
    if (present)
        return PS_OK;
    const int replaced = ps_index_file_add(index->file, &origin, place, error);
    PS_TRY(replaced);
    index->totals.added++;
    index->totals.replaced += replaced;
    return PS_OK;
}

int ps_index_last(ps_index *index, const char *path, int64_t *number, ps_error *error)
{
    return ps_index_file_last(index->file, path, number, error);
}

int ps_index_cut(ps_index *index, const char *path, int64_t first, ps_error *error)
{
    const int removed = ps_index_file_cut(index->file, path, first, error);
    PS_TRY(removed);
    index->totals.removed += removed;
    return PS_OK;
}

int ps_index_commit(ps_index *index, ps_error *error)
{
    return ps_index_file_commit(index->file, error);
}

ps_index_totals ps_index_tell(const ps_index *index)
{
    return index->totals;
}

static bool is_near_any(const candidate *list, int count, const ps_indexed_frame *frame)
{
    for (const candidate *c = list; c < list + count; c++)
        if (c->source == frame->source && llabs(c->answer.source_frame - frame->number) < SPACING)
            return true;
    return false;
}

/* Appends the source as ps_answer has it, with its NUL. */
static void put_source(ps_bytes *names, const ps_indexed_frame *frame)
{
    char path[PS_PATH_SIZE], name[PS_PATH_SIZE];
    (void)snprintf(path, sizeof path, "%.*s", (int)frame->path.size,
                   (const char *)frame->path.data);
    (void)snprintf(name, sizeof name, "%.*s", (int)frame->name.size,
                   (const char *)frame->name.data);
    const ps_span source =
        ps_file_exists(name) && ps_file_same(name, path) ? frame->name : frame->path;
    ps_bytes_append(names, source.data, source.size);
    ps_bytes_append(names, "", 1);
}

/* Returns the number of candidates. */
static int draw_shortlist(ps_index *index, const ps_place *query, int wanted, ps_error *error)
{
    const int spaced = index->config.places.shortlist / 2,
              best = PS_MAX(wanted, index->config.places.shortlist - spaced),
              ranked = ps_index_file_rank(index->file, query, index->ranked, CONSIDERED, error);
    PS_TRY(ranked);
    int count = 0;
    index->names.size = 0;
    for (int r = 0; r < ranked && count < best + spaced; r++) {
        ps_indexed_frame frame;
        const int found = ps_index_file_frame(index->file, index->ranked[r].place, &frame, error);
        PS_TRY(found);
        if (!found || (count >= best && is_near_any(index->candidates, count, &frame)))
            continue;
        index->candidates[count++] = (candidate){{.source_frame = frame.number},
                                                 index->ranked[r].place,
                                                 frame.source,
                                                 index->names.size,
                                                 .rank = r};
        put_source(&index->names, &frame);
    }
    PS_TRY(ps_bytes_status(&index->names, error));
    return count;
}

static int by_merit(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    if (first->answer.verified != second->answer.verified)
        return first->answer.verified ? -1 : 1;
    if (first->answer.matches != second->answer.matches)
        return second->answer.matches - first->answer.matches;
    if (first->coherent != second->coherent)
        return second->coherent - first->coherent;
    return first->rank - second->rank;
}

/* Returns the number of candidates, which it puts in order. */
static int search(ps_index *index, const ps_place *query, int wanted, ps_error *error)
{
    const int count = draw_shortlist(index, query, wanted, error);
    PS_TRY(count);
    PS_TRY(ps_verifier_ask(index->verifier, query, error));
    for (candidate *c = index->candidates; c < index->candidates + count; c++) {
        const ps_place *place;
        ps_verification verdict;
        PS_TRY(ps_index_file_place(index->file, c->id, &place, error));
        PS_TRY(c->coherent = ps_verifier_match(index->verifier, place, error));
        PS_TRY(ps_verifier_fit(index->verifier, (ps_camera[2]){0}, &verdict, error));
        c->answer.source = (const char *)index->names.data + c->name_at;
        c->answer.matches = verdict.count;
        c->answer.verified = verdict.verified;
    }
    qsort(index->candidates, (size_t)count, sizeof *index->candidates, by_merit);
    return count;
}

int ps_index_locate(ps_index *index, const ps_image *picture, const ps_mask *mask, int wanted,
                    const ps_answer **answers, ps_error *error)
{
    if (wanted < 1 || wanted > PS_MAX_ANSWERS)
        return PS_REFUSE(error, "a query has from 1 to %d answers", PS_MAX_ANSWERS);
    ps_place *query;
    PS_TRY(extract(index, picture, mask, &query, error));
    const int found = search(index, query, wanted, error), count = PS_MIN(found, wanted);
    PS_TRY(count);
    for (int i = 0; i < count; i++)
        index->answers[i] = index->candidates[i].answer;
    *answers = index->answers;
    PS_TRY(ps_index_commit(index, error));
    return count;
}
