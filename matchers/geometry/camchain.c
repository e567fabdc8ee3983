/* Kalibr's camchain file is a YAML mapping from cam0, cam1 and so on to cameras:
 *
 *     camera_model: pinhole
 *     intrinsics: [fx, fy, cx, cy]
 *     distortion_model: radtan           or equidistant, or none
 *     distortion_coeffs: [k1, k2, p1, p2]   or k1 to k4, or nothing
 *     resolution: [width, height]
 *     T_cn_cnm1: four rows of four, from the frame of the camera before to this one's
 *
 * The centre of the top left pixel is (0, 0). Other keys are not needed. */
#include <string.h>
#include <yaml.h>

#include "core/file.h"
#include "matchers/geometry/rig.h"

enum { MAX_BYTES = 1 << 16 };

#define MAX_SKEW 1e-3 /* of a rotation that was written with few digits */

static const char *text_of(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

/* NULL if the mapping lacks the key, or has it twice. */
static yaml_node_t *value_of(yaml_document_t *document, const yaml_node_t *mapping, const char *key)
{
    yaml_node_t *value = NULL;
    if (!mapping || mapping->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        if (strcasecmp(text_of(yaml_document_get_node(document, pair->key)), key) != 0)
            continue;
        if (value)
            return NULL;
        value = yaml_document_get_node(document, pair->value);
    }
    return value;
}

/* Item k of a list, or NULL unless it has `count`. */
static yaml_node_t *item_of(yaml_document_t *document, const yaml_node_t *list, int count, int k)
{
    return list && list->type == YAML_SEQUENCE_NODE &&
                   list->data.sequence.items.top - list->data.sequence.items.start == count
               ? yaml_document_get_node(document, list->data.sequence.items.start[k])
               : NULL;
}

static bool read_numbers(yaml_document_t *document, const yaml_node_t *list, int count,
                         double *numbers)
{
    for (int k = 0; k < count; k++) {
        const char *text = text_of(item_of(document, list, count, k));
        char *end;
        numbers[k] = strtod(text, &end);
        if (end == text || *end || !isfinite(numbers[k]))
            return false;
    }
    return true;
}

static int read_camera(yaml_document_t *document, const yaml_node_t *node, ps_camera *camera,
                       int size[2], ps_error *error)
{
    if (!node)
        return PS_FAIL(error, "it is missing, or is there twice");
    const char *model = text_of(value_of(document, node, "camera_model")),
               *lens = text_of(value_of(document, node, "distortion_model"));
    const bool fisheye = !strcasecmp(lens, "equidistant"), plain = !strcasecmp(lens, "none");
    double numbers[8] = {0}, sides[2];
    if (strcasecmp(model, "pinhole") != 0)
        return PS_FAIL(error, "camera_model must be pinhole, not '%s'", model);
    if (!fisheye && !plain && strcasecmp(lens, "radtan") != 0)
        return PS_FAIL(error, "distortion_model must be radtan, equidistant or none, not '%s'",
                       lens);
    if (!read_numbers(document, value_of(document, node, "intrinsics"), 4, numbers))
        return PS_FAIL(error, "intrinsics must be one list of four numbers");
    if (!plain &&
        !read_numbers(document, value_of(document, node, "distortion_coeffs"), 4, numbers + 4))
        return PS_FAIL(error, "distortion_coeffs must be one list of four numbers");
    if (!read_numbers(document, value_of(document, node, "resolution"), 2, sides) ||
        fmin(sides[0], sides[1]) < 1 || fmax(sides[0], sides[1]) > PS_MAX_SIDE)
        return PS_FAIL(error, "resolution must be one list of a width and a height");
    size[0] = (int)sides[0];
    size[1] = (int)sides[1];
    *camera = ps_camera_from_opencv(numbers, fisheye);
    return ps_camera_is_sound(camera) ? PS_OK : PS_FAIL(error, "its intrinsics are out of range");
}

static int read_pose(yaml_document_t *document, const yaml_node_t *rows, ps_relative_pose *pose,
                     ps_error *error)
{
    double m[4][4];
    for (int r = 0; r < 4; r++)
        if (!read_numbers(document, item_of(document, rows, 4, r), 4, m[r]))
            return PS_FAIL(error, "cam1: T_cn_cnm1 must be one list of four rows of four numbers");
    for (int r = 0; r < 3; r++) {
        memcpy(pose->rotation.m + 3 * r, m[r], 3 * sizeof **m);
        pose->translation[r] = m[r][3];
    }
    const double baseline = sqrt(ps_dot3(pose->translation, pose->translation));
    if (!ps_matrix3_is_rotation(&pose->rotation, MAX_SKEW) || ps_dot3(m[3], m[3]) != 0 ||
        m[3][3] != 1)
        return PS_FAIL(error, "cam1: T_cn_cnm1 is not a rotation and a translation");
    return baseline >= PS_MIN_BASELINE && baseline <= PS_MAX_BASELINE
               ? PS_OK
               : PS_FAIL(error, "cam1: T_cn_cnm1 puts the cameras %g m apart", baseline);
}

static int read_rig(yaml_document_t *document, ps_rig *rig, ps_error *error)
{
    const yaml_node_t *camera = NULL;
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "cam1" : "cam0";
        camera = value_of(document, yaml_document_get_root_node(document), name);
        if (read_camera(document, camera, &rig->cameras[i], rig->sizes[i], error)) {
            ps_error_prefix(error, "%s", name);
            return PS_FAILED;
        }
    }
    return read_pose(document, value_of(document, camera, "T_cn_cnm1"), &rig->right, error);
}

static int parse(const ps_bytes *text, ps_rig *rig, ps_error *error)
{
    /* OpenCV starts its files with a directive that YAML does not allow. */
    const char *start = text->size ? (const char *)text->data : "",
               *directive = strstr(start, "%YAML:");
    const size_t skipped =
        directive && directive - start <= 3 ? (size_t)(strchrnul(start, '\n') - start) : 0;
    yaml_parser_t parser;
    yaml_document_t document;
    if (!yaml_parser_initialize(&parser))
        return PS_NO_MEMORY(error);
    yaml_parser_set_input_string(&parser, (const uint8_t *)start + skipped, text->size - skipped);
    int status;
    if (yaml_parser_load(&parser, &document)) {
        status = read_rig(&document, rig, error);
        yaml_document_delete(&document);
    } else {
        status = PS_FAIL(error, "line %zu: %s", parser.problem_mark.line + 1,
                         parser.problem ? parser.problem : "out of memory");
    }
    yaml_parser_delete(&parser);
    return status;
}

int ps_rig_read(ps_rig *rig, const char *path, ps_error *error)
{
    ps_bytes text = {0};
    int status = ps_file_read(path, MAX_BYTES, &text, error);
    if (!status && (status = parse(&text, rig, error)))
        ps_error_prefix(error, "%s", path);
    ps_bytes_free(&text);
    return status;
}
