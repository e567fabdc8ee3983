#include "stages/runtime/graph.h"

#include <string.h>

unsigned ps_stages_for(unsigned purpose)
{
    unsigned set = 0;
    for (int kind = 0; kind < PS_STAGE_COUNT; kind++)
        set |= ps_stages[kind].when & purpose ? 1u << kind : 0;
    return set;
}

unsigned ps_stages_before(ps_stage_kind kind)
{
    unsigned set = 0;
    for (int earlier = (int)kind - 1; earlier >= 0; earlier--)
        set |= ps_stages[earlier].outputs & (set | 1u << kind) ? 1u << earlier : 0;
    return set;
}

ps_stage_kind ps_stage_named(const char *name, size_t length)
{
    ps_stage_kind kind = 0;
    while (kind < PS_STAGE_COUNT && (strlen(ps_stages[kind].name) != length ||
                                     strncasecmp(name, ps_stages[kind].name, length) != 0))
        kind++;
    return kind;
}

int ps_graph_processes(ps_graph graph, ps_stage_kind kind)
{
    if (ps_stages[kind].when & ~graph.purpose)
        return 0;
    return ps_stages[kind].traits & PS_WORKERS ? graph.workers : 1;
}
