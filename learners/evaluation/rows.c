#include "learners/evaluation/rows.h"

#include <errno.h>
#include <string.h>

#include "core/basics.h"
#include "core/file.h"

static const char blanks[] = " \t,;";

int ps_rows_open(ps_rows *rows, const char *path, ps_error *error)
{
    *rows = (ps_rows){.path = path};
    PS_TRY(ps_file_read(path, PS_MAX_LIST_BYTES, &rows->text, error));
    rows->next = (char *)rows->text.data;
    if (strlen(rows->next) != rows->text.size)
        return PS_FAIL(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
    rows->next += strncmp(rows->next, "\xef\xbb\xbf", 3) ? 0 : 3;
    return PS_OK;
}

void ps_rows_close(ps_rows *rows)
{
    ps_bytes_free(&rows->text);
}

/* Cuts off the next line, without its indentation. */
static char *take_line(ps_rows *rows)
{
    char *line = rows->next, *end = line + strcspn(line, "\r\n");
    rows->next = end + (*end != 0) + (*end == '\r' && end[1] == '\n');
    rows->line++;
    *end = 0;
    return line + strspn(line, blanks);
}

int ps_rows_next(ps_rows *rows, int64_t *values, int count, ps_error *error)
{
    char *word;
    do {
        if (!*rows->next)
            return 0;
        word = take_line(rows);
    } while (!*word);
    for (int i = 0; i < count; i++) {
        char *end;
        errno = 0;
        values[i] = strtoll(word, &end, 10);
        if (!*word)
            return PS_FAIL(error, "%s:%d: expected at least %d numbers", rows->path, rows->line,
                           count);
        if (errno || end == word || !strchr(blanks, *end))
            return PS_FAIL(error, "%s:%d: '%.*s' is not a whole number", rows->path, rows->line,
                           (int)PS_MIN(strcspn(word, blanks), 40), word);
        word = end + strspn(end, blanks);
    }
    return 1;
}
