/* Each map marks the pixels that it has computed. A request goes back through the layers, as the
 * bounding box of what is missing, widened by each window; then the layers run forward over their
 * missing pixels. The kernels take any list of windows, so nothing is computed twice.
 *
 * A large request is taken in bands of rows, each through all the layers, so that a layer's input
 * is still in cache. An upsampling that is joined to another map writes straight into the result.
 *
 * Maps of bytes have a border of zeros, which is the padding of the convolutions that read them. */
#include "descriptors/dense/maps.h"

#include <string.h>

#include "descriptors/convnet/layers.h"
#include "descriptors/convnet/packing.h"

enum { BORDER = PS_DENSE_MAX_WINDOW / 2, BLOCK = 4 * PS_WINDOW_TILE, BAND_PIXELS = 24000 };

_Static_assert(PS_DENSE_MAX_MAP_CHANNELS <= sizeof(float) * PS_DENSE_MAX_CHANNELS,
               "both fit a block");

/* Layers that run as one. */
typedef struct {
    ps_layer layer; /* the first */
    int map;        /* the last one's output */
    bool head;
    bool joins; /* an upsampling that is also the concatenation after it */
    ps_packed_conv packed;
} operation;

struct ps_dense_net {
    ps_conv_kernels kernels;
    ps_correlate *correlate;
    operation operations[PS_MAX_LAYERS];
    int count, heads[PS_DENSE_LEVELS];
};

typedef struct {
    uint8_t *memory;
    uint8_t *done; /* for each pixel; NULL if the map is folded into an operation, or the input */
    int width, height, channels;
    int row, origin; /* in bytes: the stride, and the first pixel inside the border */
} map;

struct ps_dense_maps {
    const ps_dense_net *net;
    map maps[PS_MAX_LAYERS + 1];
    ps_dense_level levels[PS_DENSE_LEVELS];
    int64_t work;
    float block[BLOCK * PS_DENSE_MAX_CHANNELS]; /* a head's floats, or another map's bytes */
};

int ps_dense_net_create(ps_dense_net **out, const ps_dense_model *model, ps_isa isa,
                        ps_error *error)
{
    ps_dense_net *net = ps_alloc(1, sizeof *net);
    if (!net)
        return PS_NO_MEMORY(error);
    ps_conv_kernels_init(&net->kernels, isa);
    net->correlate = ps_correlate_for(isa);
    memcpy(net->heads, model->heads, sizeof net->heads);
    const ps_architecture *architecture = &model->net.architecture;
    int status = PS_OK;
    for (int index = 0; !status && index < architecture->layer_count;) {
        operation *op = &net->operations[net->count++];
        op->layer = architecture->layers[index];
        if (op->layer.kind == PS_LAYER_CONV)
            status = ps_conv_pack_bytes(&op->packed, &model->net, index, error);
        const ps_layer *next = &architecture->layers[index + 1];
        op->joins = op->layer.kind == PS_LAYER_UPSAMPLE && op->layer.feeds_next &&
                    next->kind == PS_LAYER_CONCAT && next->other != index + 1;
        op->layer.other = op->joins ? next->other : op->layer.other;
        op->layer.out = op->joins ? next->out : op->layer.out;
        op->map = index += PS_MAX(op->packed.layers, 1 + op->joins);
        op->head = op->layer.kind == PS_LAYER_CONV && !op->packed.job.rectify;
    }
    PS_RETURN_NEW(out, net, ps_dense_net_destroy, status);
}

void ps_dense_net_destroy(ps_dense_net *net)
{
    for (int i = 0; net && i < net->count; i++)
        ps_packed_conv_free(&net->operations[i].packed);
    free(net);
}

/* It has a row to spare, which takes the kernels' reads and writes past the last window. */
static bool make_map(map *m, ps_size size, ps_shape shape, bool head)
{
    const int stride = PS_DENSE_CROP / shape.side, border = head ? 0 : BORDER;
    const int pixel = shape.channels * (head ? (int)sizeof(int16_t) : 1);
    *m = (map){
        .width = size.width / stride, .height = size.height / stride, .channels = shape.channels};
    m->row = (m->width + 2 * border) * pixel;
    m->origin = border * (m->row + pixel);
    return (m->memory = ps_alloc((size_t)m->height + 2 * (size_t)border + 1, (size_t)m->row));
}

static bool make_maps(ps_dense_maps *maps, ps_size size)
{
    const ps_dense_net *net = maps->net;
    map *input = maps->maps;
    if (!make_map(input, size, (ps_shape){PS_DENSE_CROP, 3}, false))
        return false;
    memset(input->memory, PS_INPUT_ZERO, (size_t)input->row * (input->height + 2 * BORDER));
    for (const operation *op = net->operations; op < net->operations + net->count; op++) {
        map *m = &maps->maps[op->map];
        if (!make_map(m, size, op->layer.out, op->head) ||
            !(m->done = ps_alloc((size_t)m->width, (size_t)m->height)))
            return false;
    }
    for (int level = 0; level < PS_DENSE_LEVELS; level++) {
        const map *m = &maps->maps[net->heads[level]];
        maps->levels[level] =
            (ps_dense_level){(const int16_t *)m->memory, m->width,      m->height, m->channels,
                             ps_dense_stride(level),     net->correlate};
    }
    return true;
}

int ps_dense_maps_create(ps_dense_maps **out, const ps_dense_net *net, ps_size size,
                         ps_error *error)
{
    ps_dense_maps *maps = ps_alloc(1, sizeof *maps);
    if (!maps)
        return PS_NO_MEMORY(error);
    maps->net = net;
    PS_RETURN_NEW(out, maps, ps_dense_maps_destroy,
                  make_maps(maps, size) ? PS_OK : PS_NO_MEMORY(error));
}

void ps_dense_maps_destroy(ps_dense_maps *maps)
{
    for (int i = 0; maps && i <= PS_MAX_LAYERS; i++) {
        free(maps->maps[i].memory);
        free(maps->maps[i].done);
    }
    free(maps);
}

static inline int offset_of(const map *m, int x, int y)
{
    return m->origin + y * m->row + x * m->channels;
}

void ps_dense_maps_load(ps_dense_maps *maps, const uint8_t *rgb)
{
    const map *input = maps->maps;
    const size_t row = 3 * (size_t)input->width;
    for (int y = 0; y < input->height; y++)
        memcpy(input->memory + offset_of(input, 0, y), rgb + y * row, row);
    for (const map *m = maps->maps; m <= maps->maps + PS_MAX_LAYERS; m++)
        if (m->done)
            memset(m->done, 0, (size_t)m->width * m->height);
    maps->work = 0;
}

ps_image ps_dense_maps_picture(const ps_dense_maps *maps)
{
    const map *input = maps->maps;
    return (ps_image){input->memory + input->origin, input->width, input->height, input->row};
}

const ps_dense_level *ps_dense_maps_level(const ps_dense_maps *maps, int level)
{
    return &maps->levels[level];
}

int64_t ps_dense_maps_work(const ps_dense_maps *maps)
{
    return maps->work;
}

typedef struct {
    int x, y;
} pixel;

static void store_unit(const float *feature, int channels, int16_t *restrict out)
{
    const float gain =
        PS_DENSE_UNIT / sqrtf(ps_dot(feature, feature, (size_t)channels) + PS_UNIT_EPSILON);
    for (int first = 0; first < channels; first += PS_PANEL)
        for (int c = first; c < first + PS_PANEL; c++)
            out[c] = (int16_t)ps_clampf(gain * feature[c], -PS_DENSE_UNIT, PS_DENSE_UNIT);
}

/* Channels come in whole panels, and a loop of that fixed length becomes a few instructions. */
static inline void copy_panels(uint8_t *restrict to, const uint8_t *from, int channels)
{
    for (int c = 0; c < channels; c += PS_PANEL) {
        memcpy(to + c, from + c, PS_PANEL);
        __asm__(""); /* or GCC makes the loop a call, which takes longer than so few bytes do */
    }
}

static void convolve(ps_dense_maps *maps, const operation *op, const pixel *pixels, int count)
{
    const ps_layer *layer = &op->layer;
    const map *in = &maps->maps[layer->from], *out = &maps->maps[op->map];
    int32_t starts[BLOCK], places[BLOCK];
    for (int i = 0; i < ps_round_up(count, PS_WINDOW_TILE); i++) {
        const pixel p = pixels[PS_MIN(i, count - 1)]; /* a tile is filled by repeating the last */
        starts[i] =
            offset_of(in, p.x * layer->stride - layer->pad, p.y * layer->stride - layer->pad);
        places[i] = offset_of(out, p.x, p.y);
    }
    ps_conv_job job = op->packed.job;
    job.input = in->memory;
    job.starts = starts;
    job.count = count;
    job.row_stride = in->row;
    maps->work += (int64_t)count * layer->weight_count;
    job.output = maps->block;
    maps->net->kernels.conv_u8(&job);
    for (int i = 0; i < count; i++)
        if (op->head)
            store_unit(maps->block + i * out->channels, out->channels,
                       (int16_t *)out->memory +
                           (pixels[i].y * out->width + pixels[i].x) * out->channels);
        else
            copy_panels(out->memory + places[i], (uint8_t *)maps->block + i * out->channels,
                        out->channels);
}

static inline void mean_of_two(uint8_t *restrict to, const uint8_t *from, int step)
{
#pragma GCC unroll 1
    for (int c = 0; c < PS_PANEL; c++)
        to[c] = (uint8_t)((from[c] + from[c + step] + 1) >> 1);
}

static inline void mean_of_four(uint8_t *restrict to, const uint8_t *from, int right, int down)
{
#pragma GCC unroll 1
    for (int c = 0; c < PS_PANEL; c++)
        to[c] =
            (uint8_t)((from[c] + from[c + right] + from[c + down] + from[c + down + right] + 2) >>
                      2);
}

static inline void upsample(uint8_t *to, const map *in, pixel p)
{
    const uint8_t *from = in->memory + offset_of(in, p.x >> 1, p.y >> 1);
    const int right = (p.x & 1) * in->channels, down = (p.y & 1) * in->row;
    for (int c = 0; c < in->channels; c += PS_PANEL)
        if (right && down)
            mean_of_four(to + c, from + c, right, down);
        else
            mean_of_two(to + c, from + c, right + down);
}

static void run(ps_dense_maps *maps, const operation *op, const pixel *pixels, int count)
{
    if (op->layer.kind == PS_LAYER_CONV) {
        convolve(maps, op, pixels, count);
        return;
    }
    const map in = maps->maps[op->layer.from], other = maps->maps[op->layer.other],
              out = maps->maps[op->map];
    const bool upsamples = op->layer.kind == PS_LAYER_UPSAMPLE;
    for (const pixel *p = pixels; p < pixels + count; p++) {
        uint8_t *to = out.memory + offset_of(&out, p->x, p->y);
        if (upsamples)
            upsample(to, &in, *p);
        else
            copy_panels(to, in.memory + offset_of(&in, p->x, p->y), in.channels);
        copy_panels(to + in.channels, other.memory + offset_of(&other, p->x, p->y),
                    out.channels - in.channels);
    }
}

static void run_missing(ps_dense_maps *maps, const operation *op, ps_cells cells)
{
    const map *out = &maps->maps[op->map];
    pixel pixels[BLOCK];
    int count = 0;
    for (int y = cells.top; y < cells.bottom; y++) {
        uint8_t *done = out->done + y * out->width;
        for (int x = cells.left; x < cells.right; x++) {
            if (done[x])
                continue;
            pixels[count++] = (pixel){x, y};
            if (count == BLOCK) {
                run(maps, op, pixels, count);
                count = 0;
            }
        }
        memset(done + cells.left, 1, (size_t)(cells.right - cells.left));
    }
    if (count)
        run(maps, op, pixels, count);
}

static const ps_cells no_cells = {INT32_MAX, INT32_MAX, 0, 0};

static bool is_empty(ps_cells c)
{
    return c.left >= c.right || c.top >= c.bottom;
}

static void include(ps_cells *box, ps_cells more)
{
    *box = (ps_cells){PS_MIN(box->left, more.left), PS_MIN(box->top, more.top),
                      PS_MAX(box->right, more.right), PS_MAX(box->bottom, more.bottom)};
}

static ps_cells missing_in(const map *m, ps_cells cells)
{
    ps_cells box = no_cells;
    cells = ps_cells_clipped(cells, m->width, m->height);
    for (int y = cells.top; !is_empty(cells) && y < cells.bottom; y++) {
        const uint8_t *row = m->done + y * m->width;
        const size_t length = (size_t)(cells.right - cells.left);
        const uint8_t *first = memchr(row + cells.left, 0, length);
        if (first)
            include(
                &box,
                (ps_cells){(int)(first - row), y,
                           (int)((const uint8_t *)memrchr(row + cells.left, 0, length) - row) + 1,
                           y + 1});
    }
    return box;
}

/* The pixels of a layer's input that some of its output depends on. */
static ps_cells inputs_of(const ps_layer *layer, ps_cells c)
{
    if (layer->kind == PS_LAYER_UPSAMPLE)
        return (ps_cells){c.left / 2, c.top / 2, c.right / 2 + 1, c.bottom / 2 + 1};
    const int s = PS_MAX(layer->stride, 1), pad = layer->pad;
    return (ps_cells){c.left * s - pad, c.top * s - pad, (c.right - 1) * s + pad + 1,
                      (c.bottom - 1) * s + pad + 1};
}

static void compute(ps_dense_maps *maps, int level, ps_cells cells)
{
    const ps_dense_net *net = maps->net;
    ps_cells boxes[PS_MAX_LAYERS + 1];
    for (int i = 0; i <= PS_MAX_LAYERS; i++)
        boxes[i] = i == net->heads[level] ? cells : no_cells;
    for (int i = net->count - 1; i >= 0; i--) {
        const operation *op = &net->operations[i];
        if (is_empty(boxes[op->map] = missing_in(&maps->maps[op->map], boxes[op->map])))
            continue;
        include(&boxes[op->layer.from], inputs_of(&op->layer, boxes[op->map]));
        include(&boxes[op->layer.other],
                op->joins ? boxes[op->map] : inputs_of(&op->layer, boxes[op->map]));
    }
    for (const operation *op = net->operations; op < net->operations + net->count; op++)
        if (!is_empty(boxes[op->map]))
            run_missing(maps, op, boxes[op->map]);
}

ps_cells ps_dense_maps_need(ps_dense_maps *maps, int level, ps_cells cells)
{
    const map *head = &maps->maps[maps->net->heads[level]];
    cells = ps_cells_clipped(cells, head->width, head->height);
    const ps_cells missing = missing_in(head, cells);
    const int stride = ps_dense_stride(level),
              rows = 1 + BAND_PIXELS / (stride * stride * PS_MAX(missing.right - missing.left, 1));
    for (int top = missing.top; top < missing.bottom; top += rows)
        compute(maps, level,
                (ps_cells){missing.left, top, missing.right, PS_MIN(top + rows, missing.bottom)});
    return cells;
}
