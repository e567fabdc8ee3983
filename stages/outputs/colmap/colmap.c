/* --colmap: the views that the tracker has chosen (matchers/multiview/selection.c), each linked
 * with earlier ones (matchers/multiview/linker.h).
 *
 * A view is paired with its neighbours, and then at growing gaps for as long as those match.
 * Then come the earlier views that visual words rank best. In a video the best are merely the
 * next nearest, so the ranking is asked again of those beyond the last gap: they close loops.
 *
 * When the last view is in, the database is reviewed as a whole (review.h). */
#include <stdio.h>
#include <string.h>

#include "matchers/places/ranker.h"
#include "media/exif.h"
#include "media/still.h"
#include "stages/outputs/colmap/database.h"
#include "stages/outputs/colmap/review.h"
#include "stages/outputs/colmap/views.h"
#include "stages/outputs/output.h"
#include "stages/runtime/terminal.h"

enum { NAME_SIZE = sizeof((ps_view_header *)0)->name, MAX_STEM = 200 };

typedef struct {
    ps_stage *stage;
    const char *folder;
    ps_matcher_setup setup; /* with patches only for the veto */
    ps_database *database;
    ps_view_file *views;
    int images;
    ps_linker *linker;
    ps_ranker *ranker; /* place n is image n + 1; NULL if no pairs are chosen by it */
    ps_scorer *scorer;
    ps_describer *describer;         /* while the weights change: one version for all views */
    ps_bytes place, paired, scratch; /* the second has the ids of the view in hand's pairs */
    ps_bytes jpeg;
} project;

static int check(const char *folder, const ps_run *run, ps_error *error)
{
    char images[PS_PATH_SIZE], path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(images, folder, PS_IMAGES_FOLDER, error));
    for (int i = 0; i < run->inputs.count && ps_is_folder(images); i++)
        if (!ps_path_join(path, images, ps_path_name(run->inputs.paths[i]), error) &&
            ps_file_same(path, run->inputs.paths[i]))
            return PS_REFUSE(error, "%s is an input, and would be overwritten", path);
    return ps_database_check(folder, error);
}

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    const bool vetoes = run->config.matcher.rbm_veto;
    const ps_matcher_setup setup = ps_matcher_setup_for(&run->config, run->models.model, vetoes);
    project *p = self;
    *p = (project){stage, target, .setup = setup};
    if (ps_run_learns(run))
        PS_TRY(ps_describer_create(&p->describer, run->models.model, setup.arithmetic, error));
    if (vetoes)
        PS_TRY(ps_scorer_create(&p->scorer, ps_model_rbm(run->models.rbm), setup.arithmetic.isa,
                                error));
    if (!run->exhaustive && run->config.colmap.similar)
        PS_TRY(ps_ranker_create(&p->ranker, setup.arithmetic.isa, setup.seed, error));
    return ps_linker_create(&p->linker, &setup, run->config.tracker.align, p->scorer, error);
}

static void source_of(const ps_output_frame *frame, char path[PS_PATH_SIZE])
{
    (void)snprintf(path, PS_PATH_SIZE, "%.*s", (int)PS_MIN(frame->source.size, PS_PATH_SIZE),
                   frame->source.size ? (const char *)frame->source.data : "");
}

/* COLMAP's text formats cannot hold a name with a space. */
static int choose_name(project *p, const ps_output_frame *frame, char name[NAME_SIZE],
                       ps_error *error)
{
    char path[PS_PATH_SIZE];
    source_of(frame, path);
    char *stem = (char *)ps_path_name(path), *ending = strrchr(stem, '.');
    if (ending)
        *ending = 0;
    for (char *letter = stem; *letter; letter++)
        *letter = (unsigned char)*letter <= ' ' || *letter == '\\' ? '_' : *letter;
    const bool own = frame->info->still && *stem && *stem != '.' && strlen(stem) <= MAX_STEM;
    for (int attempt = !own, taken = 1; taken; attempt++) {
        if (!attempt)
            (void)snprintf(name, NAME_SIZE, "%.*s.jpg", MAX_STEM, stem);
        else if (attempt == 1)
            (void)snprintf(name, NAME_SIZE, "frame%06lld.jpg", (long long)frame->number);
        else
            (void)snprintf(name, NAME_SIZE, "frame%06lld-%d.jpg", (long long)frame->number,
                           attempt);
        PS_TRY(taken = ps_database_has_name(p->database, name, error));
        /* A picture that the database does not name is the user's own. */
        char images[PS_PATH_SIZE], picture[PS_PATH_SIZE];
        PS_TRY(ps_path_join(images, p->folder, PS_IMAGES_FOLDER, error));
        PS_TRY(ps_path_join(picture, images, name, error));
        taken |= ps_file_exists(picture);
    }
    return PS_OK;
}

static int hold_features(project *p, const ps_output_frame *frame, ps_held_features *features,
                         ps_error *error)
{
    const int count = frame->info->keypoints;
    const size_t side = (size_t)ps_model_patch_side(p->stage->run->models.model),
                 descriptor_size = ps_descriptor_size(p->setup.type);
    if (frame->descriptors.size != count * descriptor_size ||
        ((p->describer || p->scorer) && frame->patches.size != count * side * side))
        return PS_FAIL(error, "no descriptors came" PS_SAME_OPTIONS);
    PS_TRY(ps_features_hold(
        features,
        &(ps_features){count, frame->keypoints, frame->descriptors.data, frame->patches.data},
        descriptor_size, p->scorer ? side * side : 0, error));
    if (p->describer)
        ps_describe(p->describer, frame->patches.data, count, features->descriptors);
    for (int i = 0; i < count; i++)
        features->tracks[i] = frame->tracks[i];
    features->frame = frame->number;
    return PS_OK;
}

static int pack_place(project *p, const ps_linked_view *view, ps_place **place, ps_error *error)
{
    const ps_features features = ps_features_lend(&view->features);
    return ps_place_pack(place, &p->place, &features, p->setup.type, (ps_place_extent){0}, error);
}

static int pair_count(const project *p)
{
    return (int)(p->paired.size / sizeof(int));
}

/* Returns 1 if the two match. */
static int pair_with(project *p, int id, ps_error *error)
{
    const ps_linked_view *earlier;
    ps_bytes_append(&p->paired, &id, sizeof id);
    PS_TRY(ps_bytes_status(&p->paired, error));
    PS_TRY(ps_view_file_get(p->views, id, true, &earlier, error));
    const int shared = ps_linker_add(p->linker, earlier, error);
    ps_stage_check_signals(p->stage);
    return shared < 0 ? shared : shared >= p->setup.config.min_inliers;
}

/* With the best of the images up to `last` that it is not yet paired with. */
static int pair_with_similar(project *p, const ps_place *place, int last, ps_error *error)
{
    const int known = pair_count(p), most = known + p->stage->run->config.colmap.similar;
    p->scratch.size = 0;
    ps_ranked *best = ps_bytes_extend(&p->scratch, most * sizeof *best);
    if (!best)
        return PS_NO_MEMORY(error);
    const int count = last > 0 ? ps_ranker_rank(p->ranker, place, last, best, most, error) : 0;
    for (int k = 0; k < count && pair_count(p) < most; k++) {
        bool is_new = true;
        for (int n = 0; n < known; n++)
            is_new &= ((const int *)p->paired.data)[n] != best[k].place + 1;
        if (is_new)
            PS_TRY(pair_with(p, (int)best[k].place + 1, error));
    }
    return PS_MIN(count, PS_OK);
}

static int choose_pairs(project *p, const ps_linked_view *view, ps_error *error)
{
    const ps_run *run = p->stage->run;
    const int neighbours = run->exhaustive ? view->id : run->config.colmap.neighbours;
    int gap = 1;
    p->paired.size = 0;
    for (; gap < view->id; gap = gap < neighbours ? gap + 1 : (3 * gap + 1) / 2) {
        const int matched = pair_with(p, view->id - gap, error);
        PS_TRY(matched);
        if (!matched && gap >= neighbours)
            break;
    }
    if (!p->ranker)
        return PS_OK;
    ps_place *place;
    PS_TRY(pack_place(p, view, &place, error));
    PS_TRY(pair_with_similar(p, place, view->id - 1, error));
    PS_TRY(pair_with_similar(p, place, view->id - gap - 1, error));
    return ps_ranker_add(p->ranker, place, error);
}

/* Without a calibration, a camera is one video, or the photographs that one device took in one
 * folder, held one way up. */
static int add_image(project *p, const ps_output_frame *frame, const ps_linked_view *view,
                     const char *name, ps_error *error)
{
    const ps_frame_info *info = frame->info;
    const ps_provenance *origin = &info->provenance;
    double position[3];
    ps_database_image image = {view,
                               name,
                               {p->jpeg.data, p->jpeg.size},
                               "calibrated",
                               view->camera,
                               true,
                               ps_exif_position(frame->exif, position) ? position : NULL,
                               .clip = info->still ? -1 : info->mark.clip};
    if (view->camera.count)
        return ps_database_add_image(p->database, &image, error);
    char path[PS_PATH_SIZE], folder[PS_PATH_SIZE];
    source_of(frame, path);
    path[ps_path_name(path) - path] = 0;
    p->scratch.size = 0;
    if (info->still) /* the folder may be on another host */
        ps_bytes_printf(&p->scratch, "%s %08x %d",
                        realpath(*path ? path : ".", folder) ? folder : path, origin->device,
                        origin->turns);
    else
        ps_bytes_printf(&p->scratch, "clip %lld", (long long)info->mark.clip);
    PS_TRY(ps_bytes_status(&p->scratch, error));
    image.group = (const char *)p->scratch.data;
    image.camera = ps_camera_guess(info->width, info->height, origin->focal_length);
    image.focal_length_is_known = origin->focal_length > 0;
    return ps_database_add_image(p->database, &image, error);
}

static int add_view(project *p, const ps_output_frame *frame, ps_error *error)
{
    const ps_frame_info *info = frame->info;
    const ps_run *run = p->stage->run;
    ps_view_header header = {.frame = frame->number,
                             .camera = ps_camera_for_picture(p->setup.config.cameras, info->width,
                                                             info->height, info->provenance.turns)};
    ps_linked_view *view;
    PS_TRY(choose_name(p, frame, header.name, error));
    PS_TRY(ps_view_file_begin(p->views, ++p->images, &frame->colour, &view, error));
    PS_TRY(hold_features(p, frame, &view->features, error));
    view->camera = header.camera;
    view->still = info->still;
    ps_linker_begin(p->linker, view);
    PS_TRY(choose_pairs(p, view, error));
    PS_TRY(ps_linker_finish(p->linker, ps_run_mask(run, &info->mark),
                            run->config.detector.mask_margin, error));
    PS_TRY(ps_view_file_save(p->views, &header, error));
    p->jpeg.size = 0;
    ps_put_jpeg(&p->jpeg, &frame->colour);
    ps_exif_insert(&p->jpeg, frame->exif);
    if (p->jpeg.failed)
        return PS_FAIL(error, "cannot encode %s", header.name);

    PS_TRY(ps_database_begin(p->database, error));
    PS_TRY(add_image(p, frame, view, header.name, error));
    for (int k = 0; k < pair_count(p); k++) {
        ps_linked_pair pair;
        PS_TRY(ps_linker_pair(p->linker, k, &pair, error));
        PS_TRY(ps_database_add_pair(p->database, view->id, &pair, error));
        ps_stage_check_signals(p->stage);
    }
    PS_TRY(ps_database_commit(p->database, error));
    /* After the row, so that no picture is left that the database does not name. */
    return ps_view_file_save_picture(p->views, (ps_span){p->jpeg.data, p->jpeg.size}, error);
}

static int open_project(project *p, const ps_totals *totals, ps_error *error)
{
    const ps_view_file_setup setup = {p->folder, &p->stage->run->config.detector,
                                      p->setup.arithmetic.isa, ps_descriptor_size(p->setup.type),
                                      (size_t)p->setup.patch_side * p->setup.patch_side};
    PS_TRY(p->images = ps_database_open(&p->database, p->folder, totals->frames, error));
    PS_TRY(ps_view_file_open(&p->views, &setup, p->images > 0, error));
    for (int id = 1; p->ranker && id <= p->images; id++) {
        const ps_linked_view *view;
        ps_place *place;
        PS_TRY(ps_view_file_get(p->views, id, false, &view, error));
        PS_TRY(pack_place(p, view, &place, error));
        PS_TRY(ps_ranker_add(p->ranker, place, error));
        ps_stage_check_signals(p->stage);
    }
    return PS_OK;
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    project *p = self;
    if (!p->database)
        PS_TRY(open_project(p, totals, error));
    return frame->info->is_view ? add_view(p, frame, error) : PS_OK;
}

static void attend(void *stage)
{
    ps_stage_check_signals(stage);
}

static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    project *p = self;
    if (!p->database)
        PS_TRY(ps_database_open(&p->database, p->folder, totals->frames, error));
    /* Closing moves the log into the database, which is then one file. */
    ps_database_close(p->database);
    ps_view_file_close(p->views);
    p->database = NULL;
    p->views = NULL;
    const int doubtful = ps_review_database(p->folder, attend, p->stage, error);
    PS_TRY(doubtful);
    if (doubtful && !p->stage->run->reconstructs)
        ps_warn("no two views are far enough apart, sideways, for `colmap mapper` to start from, "
                "so it may build nothing or a bent scene; `patchstream reconstruct` gives it a "
                "start, and checks the result");
    return ps_view_file_remove(p->folder, error);
}

static void close_output(void *self)
{
    project *p = self;
    ps_database_close(p->database);
    ps_view_file_close(p->views);
    ps_linker_destroy(p->linker);
    ps_ranker_destroy(p->ranker);
    ps_scorer_destroy(p->scorer);
    ps_describer_destroy(p->describer);
    ps_bytes_free(&p->place);
    ps_bytes_free(&p->paired);
    ps_bytes_free(&p->scratch);
    ps_bytes_free(&p->jpeg);
}

const ps_output ps_colmap_output = {
    "colmap",
    "DIR",
    "write views and a database for `colmap mapper`",
    .needs = PS_NEEDS_COLOUR | PS_NEEDS_VIEWS | PS_NEEDS_PATCHES | PS_NEEDS_MASK,
    .files =
        (const char *const[]){PS_DATABASE_FILE, PS_VIEWS_FILE, (PS_IMAGES_FOLDER "/*.jpg"), NULL},
    .size = sizeof(project),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
    .check = check,
};
