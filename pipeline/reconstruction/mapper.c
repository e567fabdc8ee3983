/* Left to itself the mapper starts from the first pair that seems good enough, which is often a bad
 * one (matchers/multiview/start.c). So it is given a pair whose pose is beyond doubt, and its own
 * demands are lowered to what that pair meets. Its own choice is the last resort. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/basics.h"
#include "core/cpu.h"
#include "matchers/multiview/start.h"
#include "pipeline/reconstruction/scene.h"
#include "stages/outputs/colmap/database.h"
#include "stages/outputs/colmap/program.h"
#include "stages/runtime/terminal.h"

enum { OUR_STARTS = 2, MAX_WORDS = 32, LEAST_VIEWS = 3 };

#define USUAL_PARALLAX 1.5f /* degrees */
#define NEARLY_ALL 0.95     /* of the views */

typedef struct {
    const ps_scene_model *scene;
    int attempt, placed;
} progress;

static void show_progress(void *context, const char *line)
{
    progress *p = context;
    const char *said = line ? strstr(line, "Registering image #") : NULL,
               *count = said ? strpbrk(said, "=(") : NULL;
    if (count)
        p->placed = (int)strtol(count + strcspn(count, "0123456789"), NULL, 10);
    if (p->scene && !p->scene->quiet)
        ps_show_progress("placing view %d/%d%s", p->placed, p->scene->graph.view_count,
                         p->attempt ? ", from another start" : "");
}

int ps_require_colmap(ps_error *error)
{
    return ps_run_colmap((const char *[]){"colmap", "help", NULL}, show_progress, &(progress){0},
                         error) > 0
               ? PS_OK
               : PS_FAILED;
}

/* A line for each. Aligned points are exact, so adjustments settle in a few steps, and the
 * tolerances save the many more that would change nothing. */
static void put_options(ps_bytes *options, const ps_scene_model *scene, const ps_graph_pair *start)
{
    ps_bytes_printf(options,
                    "--Mapper.num_threads=%d\n--Mapper.multiple_models=0\n"
                    "--Mapper.ba_global_function_tolerance=1e-6\n"
                    "--Mapper.ba_local_function_tolerance=1e-4\n"
                    "--Mapper.init_max_forward_motion=1\n",
                    ps_cpu_cores());
    if (scene->calibrated)
        ps_bytes_puts(options,
                      "--Mapper.ba_refine_focal_length=0\n--Mapper.ba_refine_extra_params=0\n"
                      "--Mapper.max_extra_param=1e9\n");
    /* Far ahead of a camera that goes straight, few points show the parallax that it asks for. */
    if (start && start->best.parallax / 3 < USUAL_PARALLAX)
        ps_bytes_printf(options, "--Mapper.filter_min_tri_angle=%f\n--Mapper.tri_min_angle=%f\n",
                        start->best.parallax / 3, start->best.parallax / 3);
    if (start)
        ps_bytes_printf(options,
                        "--Mapper.init_image_id1=%d\n--Mapper.init_image_id2=%d\n"
                        "--Mapper.init_min_num_inliers=%d\n--Mapper.init_min_tri_angle=%f\n",
                        start->views[0] + 1, start->views[1] + 1, start->count / 2,
                        start->best.parallax / 3);
}

/* Returns as ps_run_colmap does. */
static int run_mapper(const ps_scene_model *scene, int attempt, const ps_graph_pair *start,
                      const char *output, ps_error *error)
{
    char database[PS_PATH_SIZE], images[PS_PATH_SIZE], *rest;
    PS_SCOPED(ps_bytes) options = {0};
    PS_TRY(ps_path_for_colmap(database, scene->folder, PS_DATABASE_FILE, error));
    PS_TRY(ps_path_for_colmap(images, scene->folder, PS_IMAGES_FOLDER, error));
    PS_TRY(ps_folder_make(output, error));
    put_options(&options, scene, start);
    PS_TRY(ps_bytes_status(&options, error));
    const char *words[MAX_WORDS] = {"colmap",       "mapper", "--database_path", database,
                                    "--image_path", images,   "--output_path",   output};
    int count = 0;
    while (words[count])
        count++;
    for (char *text = (char *)options.data;
         count < MAX_WORDS - 1 && (words[count] = strtok_r(text, "\n", &rest)); text = NULL)
        count++;
    return ps_run_colmap(words, show_progress, &(progress){scene, attempt, 0}, error);
}

static bool is_better(const ps_agreement *a, const ps_agreement *b)
{
    return a->placed >= LEAST_VIEWS &&
           (!b->placed || (a->wrong != b->wrong ? b->wrong : a->placed > b->placed));
}

/* Returns 1 if the model in that folder has taken the place of the scene's. */
static int consider(ps_scene_model *scene, const char *folder, ps_error *error)
{
    PS_SCOPED(ps_sparse_model) model = {0};
    ps_agreement agreement;
    PS_TRY(ps_sparse_model_read(&model, folder, &scene->graph, error));
    PS_TRY(ps_measure_agreement(&scene->graph, model.views, &agreement, error));
    if (!is_better(&agreement, &scene->agreement))
        return 0;
    const ps_sparse_model worse = scene->model;
    scene->model = model;
    scene->agreement = agreement;
    model = worse;
    return 1;
}

static int keep_model(const ps_scene_model *scene, const char *from, ps_error *error)
{
    char to[PS_PATH_SIZE];
    PS_TRY(ps_path_join(to, scene->folder, PS_MODEL_FOLDER, error));
    PS_TRY(ps_folder_make(to, error));
    return rename(from, to) ? PS_FAIL(error, "cannot write %s: %s", to, strerror(errno)) : PS_OK;
}

static int try_starts(ps_scene_model *scene, const char *work, ps_error *error)
{
    const ps_graph_pair *starts[OUR_STARTS];
    const ps_agreement *best = &scene->agreement;
    const int count = ps_choose_starts(&scene->graph, starts, OUR_STARTS);
    char output[PS_PATH_SIZE], model[PS_PATH_SIZE], kept[PS_PATH_SIZE] = "";
    int ended_well = 1;
    for (int n = 0;
         n <= count && (best->wrong || best->placed < NEARLY_ALL * scene->graph.view_count); n++) {
        PS_TRY(ps_path_format(output, error, "%s/%d", work, n));
        PS_TRY(ps_path_join(model, output, "0", error));
        PS_TRY(ended_well = run_mapper(scene, n, n < count ? starts[n] : NULL, output, error));
        const int taken = ended_well && ps_is_folder(model) ? consider(scene, model, error) : 0;
        PS_TRY(taken);
        if (taken)
            memcpy(kept, model, sizeof kept);
    }
    if (best->placed)
        return best->wrong ? PS_OK : keep_model(scene, kept, error);
    static const char advice[] = "no scene could be built; the camera must move, and not only "
                                 "turn, past things that stand still";
    if (ended_well)
        return PS_FAIL(error, "%s", advice);
    ps_error_prefix(error, "%s", advice);
    return PS_FAILED;
}

int ps_map_scene(ps_scene_model *scene, ps_error *error)
{
    char work[PS_PATH_SIZE];
    if (scene->graph.view_count < LEAST_VIEWS || !scene->graph.pair_count)
        return PS_FAIL(error,
                       "a scene needs %d views that overlap, taken from different places; the "
                       "input gave %d, with %d matched pairs",
                       LEAST_VIEWS, scene->graph.view_count, scene->graph.pair_count);
    PS_TRY(ps_path_for_colmap(work, scene->folder, PS_WORK_FOLDER, error));
    PS_TRY(ps_remove_work_folder(work, error));
    const int status = try_starts(scene, work, error),
              removed = ps_remove_work_folder(work, status ? &(ps_error){0} : error);
    return status ? status : removed;
}
