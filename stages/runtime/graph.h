/* The stages, how they are joined, and which of them a run has. stages/table.c has the table. */
#pragma once

#include "api/config.h"

typedef enum {
    PS_STAGE_DECODE,
    PS_STAGE_DETECT,
    PS_STAGE_EXTRACT,
    PS_STAGE_DESCRIBE,
    PS_STAGE_MATCH,
    PS_STAGE_PAIR,
    PS_STAGE_LEARN,
    PS_STAGE_SINK,
    PS_STAGE_COUNT,
} ps_stage_kind;

/* A set of stages is a word with a bit for each. */
#define PS_STAGE(name) (1u << PS_STAGE_##name)

/* What a run does. */
enum { PS_MATCHING = 1, PS_LEARNING = 2, PS_SPLIT = 4 };

enum {
    PS_WORKERS = 1,   /* it keeps nothing between frames, and runs as pipeline.workers copies */
    PS_ORDERED = 2,   /* it is handed each frame once, and in order */
    PS_DRAINS = 4,    /* on SIGINT or SIGTERM it finishes its work */
    PS_DESCRIBES = 8, /* it runs the model, which must be the one that the run started with */
};

typedef struct ps_stage ps_stage;
typedef int ps_stage_main(ps_stage *stage, ps_error *error);

typedef struct {
    const char *name;
    ps_stage_main *main;
    unsigned inputs;  /* the sections of a frame that it is sent, beside PS_FRAME_BASICS */
    unsigned outputs; /* the stages that it sends to */
    unsigned when;    /* it runs if the run does all of this */
    unsigned traits;
} ps_stage_type;

extern const ps_stage_type ps_stages[PS_STAGE_COUNT];

/* Sets of stages: those that run only for a purpose, and those from which
 * frames come to `kind`, directly or not. */
unsigned ps_stages_for(unsigned purpose);
unsigned ps_stages_before(ps_stage_kind kind);

static inline bool ps_stage_in(unsigned set, ps_stage_kind kind)
{
    return set >> kind & 1;
}

/* Returns PS_STAGE_COUNT if no stage has that name, in any letter case. */
ps_stage_kind ps_stage_named(const char *name, size_t length);

typedef struct {
    unsigned purpose;
    int workers;
} ps_graph;

/* How many processes the run has of this stage. */
int ps_graph_processes(ps_graph graph, ps_stage_kind kind);

static inline bool ps_graph_has(ps_graph graph, ps_stage_kind kind)
{
    return ps_graph_processes(graph, kind) > 0;
}

enum { PS_STAGE_NUMBERS = PS_MAX_WORKERS * PS_STAGE_COUNT };

/* A process's number as a client of the coordinator, which is also that of its inbox. */
static inline int ps_stage_number(ps_stage_kind kind, int worker)
{
    return worker * PS_STAGE_COUNT + (int)kind;
}

/* The process of a kind that a worker sends to. */
static inline int ps_stage_receiver(ps_stage_kind kind, int worker)
{
    return ps_stage_number(kind, ps_stages[kind].traits & PS_WORKERS ? worker : 0);
}

static inline ps_stage_kind ps_kind_of(int number)
{
    return (ps_stage_kind)(number % PS_STAGE_COUNT);
}
