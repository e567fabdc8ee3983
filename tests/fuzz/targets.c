#include "tests/fuzz/targets.h"
#include "api/config.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>
#include <zmq.h>

#include "api/index.h"
#include "core/assets.h"
#include "core/random.h"
#include "core/text.h"
#include "descriptors/dense/maps.h"
#include "descriptors/describer.h"
#include "evaluation/patches/scene.h"
#include "evaluation/transfer/pictures.h"
#include "learners/encoder/method.h"
#include "learners/start.h"
#include "media/photo.h"
#include "media/references.h"
#include "stages/outputs/colmap/views.h"
#include "stages/runtime/query_frames.h"
#include "tests/support/dense.h"
#include "transport/wire.h"

static ps_error ignored;

/* Takes the place of zlib's, so that a changed model gets past its checksum. */
uLong crc32_z(uLong crc, const Bytef *buf, z_size_t len)
{
    (void)buf, (void)len;
    return crc;
}

static void require(bool condition)
{
    if (!condition)
        abort();
}

static uint8_t frame_pool[256];

/* The sections that only some frames have. */
static void read_extras(const ps_packet *packet, const ps_frame_info *info, ps_bytes *copy)
{
    ps_loop loop;
    if (!ps_read_loop(packet, info, false, copy, &loop, &ignored))
        require(loop.count <= info->keypoints && loop.frame < PS_MAX(ps_packet_number(packet), 0));
    (void)ps_read_followed(packet, &(ps_target_list){&(ps_target){0}, .count = 1}, copy,
                           &(const ps_followed *){NULL}, &ignored);
    ps_span rest = ps_packet_section(packet, PS_SECTION_QUERY_FRAMES);
    for (ps_frame frame; ps_query_frames_next(&rest, &frame, &ignored) > 0;)
        require(frame.colour.pixels + frame.colour.stride * frame.colour.height == rest.data);
    rest = ps_packet_section(packet, PS_SECTION_FRAME_PAIRS);
    for (ps_mined_frames mined; !ps_mined_frames_next(&rest, &mined, copy, &ignored);)
        require((const uint8_t *)mined.packed.data + mined.packed.size == rest.data);
    (void)ps_read_outcomes(packet, copy, &(ps_mined_pairs){0}, &ignored);
    (void)ps_read_reported(packet, info, copy, &(const int64_t *){NULL},
                           &(const ps_keypoint *){NULL}, &ignored);
}

static bool run_wire(const uint8_t *data, size_t size)
{
    zmq_msg_t message;
    require(!zmq_msg_init_size(&message, size));
    if (size)
        memcpy(zmq_msg_data(&message), data, size);
    ps_packet *packet = NULL;
    ps_bytes copy = {0};
    ps_frame_info info;
    ps_image image;
    const ps_keypoint *keypoints;
    bool accepted =
        !ps_packet_decode(&packet, &message, (ps_span){frame_pool, sizeof frame_pool}, &ignored);
    for (int i = 0; accepted && i < PS_SECTIONS; i++)
        require(!ps_packet_copy(packet, i, ps_packet_section(packet, i).size, &copy, &ignored));
    if (accepted && ps_read_position(packet, &(ps_position){0}, &ignored))
        accepted = !ps_read_info(packet, &info, &ignored) &&
                   !ps_read_keypoints(packet, &info, &copy, &keypoints, &ignored) &&
                   !ps_read_pixels(packet, &info, 1, &image, &ignored);
    if (accepted && !ps_read_info(packet, &info, &ignored))
        read_extras(packet, &info, &copy);
    ps_bytes_free(&copy);
    ps_packet_destroy(packet);
    zmq_msg_close(&message);
    return accepted;
}

static bool seed_wire(int index, ps_bytes *input)
{
    const ps_frame_info info = {.width = 4, .height = 3, .keypoints = 1};
    const ps_position place = {.anchor_frame = -1};
    const ps_keypoint key = {1, 1, 2, 0, 0};
    ps_packet *packet;
    zmq_msg_t message;
    require(!ps_packet_create(&packet, index == 1 ? PS_POSITION : PS_FRAME, 7, &ignored));
    ps_packet_refer(packet, PS_SECTION_INFO,
                    index == 1 ? (ps_span){&place, sizeof place} : (ps_span){&info, sizeof info});
    ps_packet_refer(packet, PS_SECTION_PIXELS, (ps_span){frame_pool + 9, 12});
    ps_packet_refer(packet, PS_SECTION_KEYPOINTS, (ps_span){&key, sizeof key});
    static const ps_followed state;
    if (index == 2) {
        ps_packet_refer(packet, PS_SECTION_FOLLOWED, (ps_span){&state, sizeof state});
        require(!ps_put_loop(packet, &(ps_loop){.frame = 2, &(ps_match){0}, 1}, &ignored));
    }
    require(!ps_packet_encode(packet, PS_ALL_SECTIONS, (ps_span){frame_pool, sizeof frame_pool},
                              &message, &ignored));
    ps_bytes_append(input, zmq_msg_data(&message), zmq_msg_size(&message));
    zmq_msg_close(&message);
    ps_packet_destroy(packet);
    return index < 3;
}

static void describe_with(const ps_model *model)
{
    static uint8_t patch[PS_SCENE_AREA] = {1, 200, 30};
    static float descriptor[2 * PS_MAX_DIMENSION];
    ps_config config;
    ps_describer *describer;
    ps_config_defaults(&config);
    /* A few bytes can ask for a vast feature map, which is legal and only slow. */
    const ps_convnet *net =
        model->kind == &ps_hobbesian_kind ? model->weights : ps_model_convnet(model);
    if (model->kind == &ps_variational_kind)
        net = &((const ps_variational *)model->weights)->encoder;
    if (net && (net->architecture.largest_map > 20000 || net->architecture.multiply_adds > 200000))
        return;
    if (ps_describer_create(&describer, model, ps_config_arithmetic(&config), &ignored))
        return;
    ps_describe(describer, patch, 1, descriptor);
    ps_describer_destroy(describer);
}

static bool run_dense_model(const uint8_t *data, size_t size)
{
    static const uint8_t rgb[3 * PS_DENSE_MULTIPLE * PS_DENSE_MULTIPLE] = {1, 200, 30};
    ps_dense_model *model;
    ps_dense_net *net = NULL;
    ps_dense_maps *maps = NULL;
    if (ps_dense_model_decode(&model, data, size, &ignored))
        return false;
    if (!ps_dense_net_create(&net, model, PS_ISA_AUTO, &ignored) &&
        !ps_dense_maps_create(&maps, net, (ps_size){PS_DENSE_MULTIPLE, PS_DENSE_MULTIPLE},
                              &ignored)) {
        ps_dense_maps_load(maps, rgb);
        for (int level = 0; level < PS_DENSE_LEVELS; level++)
            ps_dense_maps_need(maps, level, (ps_cells){0, 0, PS_DENSE_MULTIPLE, PS_DENSE_MULTIPLE});
    }
    ps_dense_maps_destroy(maps);
    ps_dense_net_destroy(net);
    ps_dense_model_destroy(model);
    return true;
}

static bool seed_dense_model(ps_bytes *input)
{
    ps_dense_model *model = NULL;
    require(!ps_dense_model_create(&model, SMALL_DENSE_NET, 1, &ignored) &&
            !ps_dense_model_encode(model, input, &ignored));
    ps_dense_model_destroy(model);
    return true;
}

static bool run_model(const uint8_t *data, size_t size)
{
    ps_model *model, *copy;
    if (ps_model_decode(&model, data, size, &ignored))
        return run_dense_model(data, size);
    require(!ps_model_clone(&copy, model, &ignored) && ps_model_same_shape(model, copy));
    describe_with(model);
    if (model->kind == &ps_encoder_kind)
        (void)ps_method_of(model->weights, &(const ps_method *){NULL}, &ignored);
    ps_model_destroy(copy);
    ps_model_destroy(model);
    return true;
}

static bool seed_model(int index, ps_bytes *input)
{
    static const char *const settings[] = {
        "describer.model=random\nnetwork.layers=conv 16 size=3 stride=2 pad=1, batchnorm affine, "
        "relu, "
        "conv 16 size=1, batchnorm, avgpool 4, unit",
        "describer.model=random\nnetwork.layers=conv 4 size=3, maxout 2, stochpool 2, dense 32, "
        "sigmoid\n"
        "code.kind=median",
        "describer.model=random\nnetwork.layers=a: conv 2 size=3 pad=1, blur, avgpool 2, "
        "upsample 2, subtract a, concat input, slice 1 first=1, conv 2 size=3 share=a, reshape 1",
        "describer.model=random-hobbesian\nnetwork.layers=x: dense 4, repeat 2, inhibit, "
        "multiply x, scale 1 learned, descriptor: add x, end, dense 64",
        "describer.model=random-rbm\n[rbm]\ninput=8\ncomponents=4\nfactors=6\nhidden=3",
        ("describer.model=random-encoder\ncode.kind=median\n"
         "[encoder]\ninput=8\ncomponents=4\nunits=32"),
        ("describer.model=random-variational\n[variational]\ninput=8\nlatents=2\nclusters=3\n"
         "encoder=conv 2 size=4 stride=4, batchnorm\ndecoder=dense 4, reshape 2, upsample 4")};
    if (index >= PS_COUNT(settings))
        return index == PS_COUNT(settings) && seed_dense_model(input);
    ps_config config;
    ps_model *model = NULL;
    ps_config_defaults(&config);
    config.network.input = 8;
    require(!ps_settings_parse(ps_config_settings(&config), settings[index],
                               strlen(settings[index]), "seed", &ignored) &&
            !ps_model_start(&model, config.describer.model, ps_config_start(&config), false,
                            &ignored) &&
            !ps_model_encode(model, input, &ignored));
    ps_model_destroy(model);
    return true;
}

static bool run_config(const uint8_t *data, size_t size)
{
    static ps_config config;
    static ps_architecture architecture;
    ps_config_defaults(&config);
    if (ps_settings_parse(ps_config_settings(&config), (const char *)data, size, "input", &ignored))
        return false;
    static ps_config copy;
    ps_bytes text = {0}, again = {0};
    ps_settings_write(ps_config_settings(&config), &text);
    require(!ps_settings_parse(ps_config_settings(&copy), (const char *)text.data, text.size,
                               "copy", &ignored));
    ps_settings_write(ps_config_settings(&copy), &again);
    require(!strcmp((const char *)text.data, (const char *)again.data) &&
            !strcmp(config.source.mask, copy.source.mask));
    ps_bytes_free(&text);
    ps_bytes_free(&again);
    return !ps_architecture_parse(&architecture, &config.network, &ignored);
}

static bool seed_config(int index, ps_bytes *input)
{
    if (ps_presets[index].name)
        ps_bytes_append(input, ps_presets[index].data, ps_presets[index].size);
    return ps_presets[index].name;
}

static void put_file(const char *name, const uint8_t *data, size_t size)
{
    (void)remove(name); /* overwriting makes some file systems wait for the disk */
    FILE *file = fopen(name, "wb");
    require(file && (!size || fwrite(data, size, 1, file) == 1) && !fclose(file));
}

/* The input is info.txt, a list of pairs and the first sheet, with a form feed after the first two.
 */
static bool run_scene(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"scene/info.txt", "scene/m50_2_2_0.txt",
                                        "scene/patches0000.bmp"};
    static uint8_t patches[PS_SHEET_PATCHES * PS_SCENE_AREA];
    require(!ps_folder_make("scene", &ignored));
    for (int i = 0; i < PS_COUNT(names); i++) {
        const uint8_t *end = i < 2 && size ? memchr(data, '\f', size) : NULL;
        const size_t length = end ? (size_t)(end - data) : size;
        put_file(names[i], data, length);
        data += length + !!end;
        size -= length + !!end;
    }
    ps_scene *scene;
    if (ps_scene_open(&scene, "scene", &ignored))
        return false;
    const bool accepted = !ps_scene_read_pairs(scene, NULL, &ignored);
    for (const ps_labelled_pair *p = scene->pairs; accepted && p < scene->pairs + scene->pair_count;
         p++)
        require(p->same == (scene->points[p->a] == scene->points[p->b]));
    if (accepted)
        (void)ps_scene_read_sheet(scene, 0, patches, &ignored);
    ps_scene_destroy(scene);
    return accepted;
}

static bool seed_scene(int index, ps_bytes *input)
{
    /* A sheet of the right size, run-length coded so that it can end at once. */
    const uint32_t header[] = {60, 0, 58, 40, 1024, 1024, 1 | 8 << 16, 1, 2, 0, 0, 1, 0, 0};
    ps_bytes_puts(input, "5 0\n5 0\r\n9 0\n\f0 5 0 1 5 0 0\n0 5 0 2 9 0 0\n\fBM");
    ps_bytes_append(input, header, sizeof header);
    ps_bytes_append(input, "\0\1", 2);
    return !index;
}

/* The input is the size of the labels' file in a byte, that file, and then the pictures' file. */
static bool run_pictures(const uint8_t *data, size_t size)
{
    if (!size || data[0] >= size)
        return false;
    require(!ps_folder_make("pictures", &ignored));
    put_file("pictures/labels", data + 1, data[0]);
    put_file("pictures/images", data + 1 + data[0], size - 1 - data[0]);
    ps_pictures *set;
    if (ps_pictures_open(&set, "pictures/images@odd", NULL, &ignored))
        return false;
    for (int i = 0; i < set->count; i++)
        require(set->labels[i] < set->classes.count);
    require(!ps_pictures_read_patch(set, set->count - 1, (uint8_t[PS_SCENE_AREA]){0}, &ignored));
    ps_pictures_destroy(set);
    return true;
}

static bool seed_pictures(int index, ps_bytes *input)
{
    static const uint8_t labels[] = {11, 0, 0, 8, 1, 0, 0, 0, 3, 7, 0, 255},
                         images[16 + 3 * 5 * 6] = {0, 0, 8, 3, 0, 0, 0, 3, 0, 0, 0, 5, 0, 0, 0, 6};
    ps_bytes_append(input, labels, sizeof labels);
    gzFile file = gzopen("seed.idx", index ? "wb" : "wbT"); /* T leaves it plain */
    require(file && gzwrite(file, images, sizeof images) && !gzclose(file) &&
            !ps_file_read("seed.idx", SIZE_MAX, input, &ignored) && !remove("seed.idx"));
    return index < 2;
}

static bool seed_from(const char *const *seeds, int index, ps_bytes *input)
{
    if (seeds[index])
        ps_bytes_puts(input, seeds[index]);
    return seeds[index];
}

static int sign_of(int order)
{
    return (order > 0) - (order < 0);
}

/* Words of the command line: --follow, --camera, a filter graph, and the names of files. */
static bool run_words(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    require(text);
    char *halves[] = {text, text + strlen(text) / 2};
    const bool fractions = ps_names_have_fractions(halves, 2);
    require(sign_of(ps_natural_order(halves[0], halves[1], fractions)) ==
            -sign_of(ps_natural_order(halves[1], halves[0], fractions)));
    ps_target_list targets = {0};
    ps_camera camera;
    ps_path_list names = {0};
    const bool is_target = !ps_targets_add_text(&targets, text, 0, &ignored),
               is_camera = !ps_camera_parse(&camera, text, &ignored);
    require(!is_target || isfinite(ps_length(ps_query_place(targets.queries, 1, 1).centre)));
    ps_targets_free(&targets);
    for (int i = 0; is_camera && i < camera.count; i++)
        require(isfinite(camera.parameters[i]));
    if (!strncmp(text, "lavfi:", 6))
        require(!ps_input_references(&names, text, &ignored));
    const bool accepted = is_target || is_camera || names.count;
    ps_path_list_free(&names);
    free(text);
    return accepted;
}

static bool seed_words(int index, ps_bytes *input)
{
    return seed_from((const char *[]){"10,20.5,30,40@7", "500,500,320,240,0.1,-0.01",
                                      "SIMPLE_RADIAL,500,320,240,0.1",
                                      "lavfi:movie='a\\:b.mp4':loop=0[x];[x]hflip", NULL},
                     index, input);
}

/* What we read of an input before libvips or FFmpeg does. */
static bool run_input(const uint8_t *data, size_t size)
{
    ps_path_list names = {0};
    put_file("input", data, size);
    const bool accepted =
        ps_is_photo("input") || (!ps_input_references(&names, "input", &ignored) && names.count);
    ps_path_list_free(&names);
    return accepted;
}

static bool seed_input(int index, ps_bytes *input)
{
    static const char png[] = "\x89PNG\r\n\x1a\n\0\0\0\x09pHYs123456789....\0\0\0\x08"
                              "acTL\0\0\0\1........\0\0\0\0IDAT";
    if (!index)
        ps_bytes_append(input, png, sizeof png);
    return !index || seed_from((const char *[]){"ffconcat version 1.0\nfile 'a b.mp4'\n",
                                                "#EXTM3U\r\n#EXTINF:1\r\na.ts\r\n", NULL},
                               index - 1, input);
}

static ps_image random_blocks(void)
{
    enum { SIDE = 64, BLOCK = 4 };
    static uint8_t pixels[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) {
        ps_random random =
            ps_random_stream(1, (uint64_t)(i / SIDE / BLOCK * SIDE) + i % SIDE / BLOCK);
        pixels[i] = (uint8_t)ps_random_below(&random, 256);
    }
    return (ps_image){pixels, SIDE, SIDE, SIDE};
}

static int use_index(const char *path, bool adding)
{
    static ps_config config;
    const ps_image picture = random_blocks();
    ps_config_defaults(&config);
    config.detector.keypoints = 24;
    config.detector.double_below = 0;
    require(!ps_settings_set(ps_config_settings(&config), "describer.model", "raw", &ignored));
    ps_index *index;
    PS_TRY(ps_index_open(&index, path, &config, adding, &ignored));
    int status = adding ? ps_index_add(index, (ps_frame_origin){"a", "a", .number = 0}, &picture,
                                       NULL, &ignored)
                        : PS_OK;
    if (!status)
        status = ps_index_locate(index, &picture, NULL, 3, &(const ps_answer *){NULL}, &ignored);
    ps_index_close(index);
    return status;
}

static bool run_index(const uint8_t *data, size_t size)
{
    put_file("index", data, size);
    return use_index("index", false) > 0;
}

static bool seed_index(int index, ps_bytes *input)
{
    require(ps_file_exists("seed.index") || use_index("seed.index", true) > 0);
    require(!ps_file_read("seed.index", SIZE_MAX, input, &ignored));
    return !index;
}

enum { KEYFRAME_LENGTH = 16 };

/* Gives the view a lattice of features in a picture of its own. */
static void begin_view(ps_view_file *views, int id, ps_linked_view **view)
{
    enum { ACROSS = 5, COUNT = ACROSS * ACROSS };
    const ps_image grey = random_blocks();
    uint8_t *rgb = ps_alloc((size_t)grey.width * grey.height, 3);
    require(rgb);
    for (int i = 0; i < 3 * grey.width * grey.height; i++)
        rgb[i] = grey.pixels[i / 3];
    require(!ps_view_file_begin(
        views, id, &(ps_image){rgb, grey.width, grey.height, 3 * grey.stride}, view, &ignored));
    free(rgb);
    ps_held_features *f = &(*view)->features;
    require(!ps_features_hold(f, &(ps_features){.count = COUNT}, KEYFRAME_LENGTH * sizeof(float), 0,
                              &ignored));
    ps_random random = {1};
    for (int i = 0; i < COUNT; i++) {
        const int x = 14 + 9 * (i % ACROSS), y = 14 + 9 * (i / ACROSS);
        f->keypoints[i] = (ps_keypoint){.x = (float)x, .y = (float)y, .sigma = 2};
        f->tracks[i] = i;
        for (int k = 0; k < KEYFRAME_LENGTH; k++)
            ((float *)f->descriptors)[i * KEYFRAME_LENGTH + k] =
                (float)ps_random_below(&random, 100);
    }
}

/* Saves a first view of --colmap; or reads it back, and returns its matches with a second. */
static int use_views(const char *folder, bool resumes)
{
    static ps_config config;
    ps_config_defaults(&config);
    const ps_matcher_setup setup = {config.matcher, ps_config_arithmetic(&config),
                                    .type = {PS_METRIC_L2, KEYFRAME_LENGTH}};
    ps_view_header header = {.name = "a.jpg"};
    require(!ps_camera_parse(&header.camera, "60,60,32,32,0.1,0", &ignored));
    ps_view_file *views;
    ps_linker *linker;
    const ps_linked_view *stored = NULL;
    ps_linked_pair pair = {0};
    require(!ps_linker_create(&linker, &setup, true, NULL, &ignored));
    const ps_view_file_setup where = {folder, &config.detector, setup.arithmetic.isa,
                                      ps_descriptor_size(setup.type), 0};
    if (!ps_view_file_open(&views, &where, resumes, &ignored) &&
        !(resumes && ps_view_file_get(views, 1, false, &stored, &ignored))) {
        ps_linked_view *view;
        begin_view(views, 1 + resumes, &view);
        view->camera = header.camera;
        ps_linker_begin(linker, view);
        if (stored) {
            ps_linked_view earlier = *stored;
            earlier.pyramid = view->pyramid;
            require(ps_linker_add(linker, &earlier, &ignored) >= 0);
        }
        require(!ps_linker_finish(linker, NULL, 0, &ignored));
        require(!(stored ? ps_linker_pair(linker, 0, &pair, &ignored)
                         : ps_view_file_save(views, &header, &ignored)));
    }
    ps_linker_destroy(linker);
    ps_view_file_close(views);
    return pair.views.count;
}

static bool run_views(const uint8_t *data, size_t size)
{
    require(!ps_view_file_remove(".", &ignored));
    put_file(PS_VIEWS_FILE, data, size);
    return use_views(".", true) > 0;
}

static bool seed_views(int index, ps_bytes *input)
{
    if (!ps_is_folder("seed"))
        require(!ps_folder_make("seed", &ignored) && !use_views("seed", false));
    require(!ps_file_read("seed/" PS_VIEWS_FILE, SIZE_MAX, input, &ignored));
    return !index;
}

const fuzz_target fuzz_targets[FUZZ_TARGETS] = {
    {"wire", run_wire, seed_wire},       {"model", run_model, seed_model},
    {"config", run_config, seed_config}, {"scene", run_scene, seed_scene},
    {"words", run_words, seed_words},    {"input", run_input, seed_input},
    {"index", run_index, seed_index},    {"pictures", run_pictures, seed_pictures},
    {"views", run_views, seed_views}};
