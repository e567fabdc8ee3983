/* The targets that a user has chosen, and the queries that say where they are. A target's first
 * query in time starts it, and each later one is a correction. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "core/image.h"
#include "core/memory.h"

enum {
    PS_MAX_TARGETS = 10000,
    PS_MAX_REGIONS = 1000, /* boxes and planes, which hold about 2 MB each */
    PS_MAX_QUERIES = 1000000,
    PS_MAX_GRID_SIDE = 100,
    PS_MIN_BOX_SIDE = 4, /* pixels */
    PS_MAX_NAME = 200,   /* bytes */
};

typedef enum { PS_POINT, PS_BOX, PS_PLANE, PS_TARGET_KINDS } ps_target_kind;

/* Where a target is in one frame. It has no padding. */
typedef struct {
    ps_point centre; /* where the diagonals cross; while it is hidden, an estimate */
    ps_point
        corners[4];   /* clockwise from the one that began at the top left; a point's are itself */
    float confidence; /* to three decimals */
    int32_t kind;
    int32_t started; /* before that, it is where its first query has it */
} ps_followed;

static inline bool ps_is_visible(const ps_followed *followed)
{
    return followed->confidence >= 0.5f;
}

typedef struct {
    int64_t frame;
    int target;
    ps_target_kind kind;
    bool relative; /* the corners are shares of the picture's width and height */
    ps_point corners[4];
} ps_query;

typedef struct {
    char *name; /* or NULL */
    ps_query first;
} ps_target;

/* Zero-initialise it. */
typedef struct {
    ps_target *targets; /* a target's id is its index */
    ps_query *queries;  /* in the order of their frames, once they are sorted */
    int count, query_count;
    size_t capacity, query_capacity;
    json_t *named; /* for each name, its id, and its queries by frame */
} ps_target_list;

void ps_targets_free(ps_target_list *list);
PS_SCOPE_STRUCT(ps_target_list, ps_targets_free)

/* From X,Y, or X,Y,W,H, or the eight numbers of four corners. */
int ps_query_make(ps_query *query, const double *numbers, int count, int64_t frame,
                  ps_error *error);

/* Adds a query to the target of that name, which is new if the name is, or is NULL or empty. */
int ps_targets_add(ps_target_list *list, const char *name, ps_query query, ps_error *error);

/* Adds [NAME=]NUMBERS[@FRAME]. Without a frame, it is `first_frame`. */
int ps_targets_add_text(ps_target_list *list, const char *text, int64_t first_frame,
                        ps_error *error);

/* Adds N[@FRAME]: N rows of N points, at the middles of equal parts of the picture. */
int ps_targets_add_grid(ps_target_list *list, const char *text, int64_t first_frame,
                        ps_error *error);

/* Needed after queries have been added out of the order of their frames. */
void ps_targets_sort(ps_target_list *list);

/* Lends the queries of one frame, and returns how many there are. */
int ps_targets_queries(const ps_target_list *list, int64_t frame, const ps_query **queries);

/* Where a query puts its target in a picture of this size, with a confidence of 1. */
ps_followed ps_query_place(const ps_query *query, int width, int height);

/* Refuses a query that is outside its frame, which has this size. */
int ps_targets_check(const ps_target_list *list, const ps_query *query, int width, int height,
                     ps_error *error);

/* A target's name, or else its id, which is written to `room`. */
const char *ps_target_label(const ps_target_list *list, int id, char room[16]);

/* Refuses a name that is the label of a target without one. */
int ps_targets_check_labels(const ps_target_list *list, ps_error *error);

/* Sets the centre from the corners. */
void ps_followed_set_centre(ps_followed *followed);

/* For states that come from outside. */
int ps_followed_check(const ps_target_list *list, const ps_followed *followed, ps_error *error);
