#include "learners/online/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"

enum { MAX_BYTES = 1 << 30 };

static const char heading[] = "updates,version,loss,held_out_error,starting_error,drift,verdict\n";
static const char *const verdicts[] = {"published", "refused: worse", "refused: drifted",
                                       "refused: diverged", "unjudged"};

int ps_journal_rewind(const char *path, int64_t length, ps_error *error)
{
    if (ps_file_size(path) > length && truncate(path, length))
        return PS_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    return PS_OK;
}

int ps_journal_append(const char *path, const ps_journal_entry *e, ps_error *error)
{
    const bool first = !ps_file_size(path);
    FILE *file = fopen(path, "ae");
    const bool written =
        file && fprintf(file, "%s%" PRId64 ",%" PRId64 ",%.5g,%.4g,%.4g,%.4g,%s\n",
                        first ? heading : "", e->updates, e->version, e->loss, e->error,
                        e->origin_error, e->drift, verdicts[e->verdict]) > 0;
    if ((file && fclose(file)) || !written)
        return PS_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    return PS_OK;
}

static bool parse_entry(char *line, ps_journal_entry *entry)
{
    double numbers[6];
    for (int i = 0; i < 6; i++) {
        numbers[i] = strtod(line, &line);
        if (*line++ != ',' || (i < 2 && !(fabs(numbers[i]) < 1e18)))
            return false;
    }
    *entry = (ps_journal_entry){(int64_t)numbers[0], (int64_t)numbers[1], numbers[2], numbers[3],
                                numbers[4],          numbers[5],          0};
    while (entry->verdict < PS_VERDICTS && strcmp(line, verdicts[entry->verdict]) != 0)
        entry->verdict++;
    return entry->verdict < PS_VERDICTS;
}

int ps_journal_read(const char *path, ps_bytes *entries, ps_error *error)
{
    if (!ps_file_exists(path))
        return PS_OK;
    PS_SCOPED(ps_bytes) text = {0};
    PS_TRY(ps_file_read(path, MAX_BYTES, &text, error));
    char *rest;
    for (char *line = strtok_r((char *)text.data, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        ps_journal_entry entry;
        if (parse_entry(line, &entry)) /* the heading is not one */
            ps_bytes_append(entries, &entry, sizeof entry);
    }
    return ps_bytes_status(entries, error);
}
