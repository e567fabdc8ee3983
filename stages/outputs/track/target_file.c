/* Spreadsheets save commas, semicolons with decimal commas, or tabs; in UTF-8, UTF-16 or Windows'
 * Latin alphabet. The header's separator and the first bytes say which. */
#include "stages/outputs/track/target_file.h"

#include <csv.h>
#include <iconv.h>
#include <string.h>

#include "core/file.h"
#include "core/settings.h"

enum { MAX_BYTES = 64 << 20, MAX_COLUMNS = 256 };
enum { NAME, FRAME, X, Y, WIDTH, HEIGHT, CORNERS, COLUMNS = CORNERS + 8 };

static const char *const column_names[COLUMNS] = {
    "name", "frame", "x", "y", "width", "height", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"};

/* A spreadsheet takes a field that starts so for a formula, unless an apostrophe comes first. */
static bool needs_apostrophe(const char *name)
{
    name += strspn(name, "'");
    return *name && strchr("=+-@", *name);
}

void ps_put_csv_name(ps_bytes *text, const char *name)
{
    char marked[PS_MAX_NAME + 2], quoted[2 * sizeof marked + 2];
    const size_t size =
        (size_t)snprintf(marked, sizeof marked, "%s%s", needs_apostrophe(name) ? "'" : "", name);
    if (strpbrk(marked, "\",;") || *marked == ' ' || marked[size - 1] == ' ')
        ps_bytes_append(text, quoted, csv_write(quoted, sizeof quoted, marked, size));
    else
        ps_bytes_puts(text, marked);
}

typedef struct {
    ps_target_list *list;
    int64_t first_frame;
    ps_query_check *check;
    void *context;
    char separator;
    int row, fields, header_fields; /* the last is 0 until the header has come */
    int meanings[MAX_COLUMNS];      /* of the columns, or -1 */
    bool present[COLUMNS], blank;
    char cells[COLUMNS][PS_MAX_NAME + 2];
    int status;
    ps_error *error;
} reading;

static int take_field(reading *r, const char *text, size_t size, ps_error *error)
{
    const int at = r->fields++;
    r->blank &= !size;
    if (at >= (r->header_fields ? r->header_fields : MAX_COLUMNS))
        return size ? PS_REFUSE(error, "there are more fields than columns") : PS_OK;
    if (!r->header_fields) {
        int meaning = COLUMNS - 1;
        while (meaning >= 0 && strcasecmp(text, column_names[meaning]) != 0)
            meaning--;
        if ((r->meanings[at] = meaning) < 0)
            return PS_OK;
        if (r->present[meaning])
            return PS_REFUSE(error, "there are two columns '%s'", column_names[meaning]);
        r->present[meaning] = true;
    } else if (r->meanings[at] >= 0) {
        if (size >= sizeof *r->cells)
            return PS_REFUSE(error, "the %s is too long", column_names[r->meanings[at]]);
        memcpy(r->cells[r->meanings[at]], text, size + 1);
    }
    return PS_OK;
}

/* Whether it may be thousands that are set off, as in 1,234, where the mark is not surely a decimal
 * one. */
static bool may_be_grouped(const char *text, char decimal_mark)
{
    const size_t lead = strspn(text, "0123456789");
    return lead >= 1 && lead <= 3 && *text != '0' && text[lead] && text[lead] != decimal_mark &&
           strlen(text + lead) == 4;
}

static int read_number(reading *r, int column, double *value, ps_error *error)
{
    char *text = r->cells[column], *comma = strchr(text, ',');
    /* No picture is 100,000 pixels wide, so three digits before a mark leave no doubt. */
    const bool unclear =
        column == FRAME ? may_be_grouped(text, 0)
                        : may_be_grouped(text, r->separator == ';' ? ',' : '.') && strlen(text) < 7;
    if (comma)
        *comma = '.';
    const bool is_number = ps_parse_real(text, -1e15, 1e15, value);
    if (comma)
        *comma = ',';
    return is_number && !unclear && (column != FRAME || *value == floor(*value))
               ? PS_OK
               : PS_REFUSE(error, "the %s, '%s', is not a plain %snumber", column_names[column],
                           text, column == FRAME ? "whole " : "");
}

static bool has_any(const reading *r, int first, int end)
{
    bool any = false;
    for (int column = first; column < end; column++)
        any |= *r->cells[column];
    return any;
}

static int take_row(reading *r, ps_error *error)
{
    if (!r->header_fields) {
        r->header_fields = PS_MIN(r->fields, MAX_COLUMNS);
        return r->present[NAME] && r->present[FRAME] &&
                       ((r->present[X] && r->present[Y]) || r->present[CORNERS])
                   ? PS_OK
                   : PS_REFUSE(error, "the header must name the columns name, frame, x and y");
    }
    const bool is_box = has_any(r, WIDTH, CORNERS),
               is_plane = !is_box && has_any(r, CORNERS, COLUMNS);
    const int count = is_plane ? 8 : is_box ? 4 : 2;
    double numbers[8], frame = (double)r->first_frame;
    if (*r->cells[FRAME])
        PS_TRY(read_number(r, FRAME, &frame, error));
    for (int k = 0; k < count; k++)
        PS_TRY(read_number(r, (is_plane ? CORNERS : X) + k, &numbers[k], error));
    ps_query query;
    PS_TRY(ps_query_make(&query, numbers, count, (int64_t)frame, error));
    PS_TRY(r->check(r->context, &query, error));
    const char *name = r->cells[NAME];
    return ps_targets_add(r->list, name + (*name == '\'' && needs_apostrophe(name)), query, error);
}

static void on_field(void *text, size_t size, void *context)
{
    reading *r = context;
    if (!r->status)
        r->status = take_field(r, text ? text : "", size, r->error);
}

static void on_row(int ending, void *context)
{
    reading *r = context;
    (void)ending;
    if (!r->status && !r->blank)
        r->status = take_row(r, r->error);
    r->row += !r->status;
    r->fields = 0;
    r->blank = true;
    for (int column = 0; column < COLUMNS; column++)
        *r->cells[column] = 0;
}

static int is_space(unsigned char c)
{
    return c == ' ';
}

static int parse(reading *r, char *text, ps_error *error)
{
    /* One kind of line ending, so that blank lines are counted as a spreadsheet counts them. */
    char *end = text;
    for (const char *c = text; *c; c++)
        if (*c != '\r' || c[1] != '\n')
            *end++ = *c;
    *end = 0;
    if (!strncasecmp(text, "sep=", 4) && text[4]) /* Excel's own hint */
        text += 5 + (text[5] == '\n');
    const char *mark = strpbrk(text, ",;\t");
    struct csv_parser parser;
    if (csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL | CSV_REPALL_NL))
        return PS_NO_MEMORY(error);
    r->separator = (char)(mark ? *mark : ',');
    csv_set_delim(&parser, (unsigned char)r->separator);
    csv_set_space_func(&parser, is_space);
    const size_t size = (size_t)(end - text);
    const bool parsed = csv_parse(&parser, text, size, on_field, on_row, r) == size &&
                        !csv_fini(&parser, on_field, on_row, r);
    csv_free(&parser);
    if (!r->status && !parsed)
        return PS_REFUSE(error, "a quotation mark is out of place");
    return r->status;
}

/* Returns whether the file is text of that encoding. */
static bool decode(const ps_bytes *file, const char *encoding, ps_bytes *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    size_t left = file->size, room = 3 * left;
    text->size = 0;
    char *in = (char *)file->data, *out = ps_bytes_extend(text, room);
    if ((intptr_t)converter == -1)
        return false;
    const bool whole = out && iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    if (whole)
        text->data[text->size -= room] = 0;
    return whole && !memchr(text->data, 0, text->size);
}

int ps_target_file_read(ps_target_list *list, const char *path, int64_t first_frame,
                        ps_query_check *check, void *context, ps_error *error)
{
    ps_bytes file = {0}, text = {0};
    reading r = {list, first_frame, check, context, .row = 1, .blank = true, .error = error};
    const int before = list->query_count;
    int status = ps_file_read(path, MAX_BYTES, &file, error);
    const bool wide = file.size >= 2 && file.data[0] + file.data[1] == 0xfe + 0xff;
    if (!status && !(wide ? decode(&file, "UTF-16", &text)
                          : decode(&file, "UTF-8", &text) || decode(&file, "CP1252", &text)))
        status = PS_REFUSE(error, "%s is not text; save the table as CSV", path);
    if (!status) {
        char *start = (char *)text.data;
        if ((status = parse(&r, start + (strncmp(start, "\xef\xbb\xbf", 3) ? 0 : 3), error)))
            ps_error_prefix(error, "%s, row %d", path, r.row);
        else if (list->query_count == before)
            status = PS_REFUSE(error, "%s has no targets", path);
    }
    ps_bytes_free(&file);
    ps_bytes_free(&text);
    return status;
}
