#include "media/references.h"

#include "core/basics.h"
#include "media/ffmpeg.h"
#include "media/input.h"

enum { MAX_PLAYLIST_BYTES = 16 << 20 };

/* A name is relative to the folder, which ends with a slash or is empty. */
static int add_name(ps_path_list *names, ps_span folder, const char *name, ps_error *error)
{
    av_strstart(name, "file:", &name);
    char *path =
        av_asprintf("%.*s%s", *name == '/' ? 0 : (int)folder.size, (const char *)folder.data, name);
    const int status = path ? ps_path_list_add(names, path, error) : PS_NO_MEMORY(error);
    av_free(path);
    return status;
}

/* Splits at any of `ends`, and takes off one level of FFmpeg's quoting. */
static int add_words(ps_path_list *words, ps_span folder, const char *text, const char *ends,
                     ps_error *error)
{
    for (; *text; text += *text != 0) {
        char *word = av_get_token(&text, ends);
        const int status = word ? add_name(words, folder, word, error) : PS_NO_MEMORY(error);
        av_free(word);
        PS_TRY(status);
    }
    return PS_OK;
}

static int add_graph(ps_path_list *names, const char *graph, ps_error *error)
{
    const ps_span here = {"", 0};
    PS_SCOPED(ps_path_list) filters = {0};
    PS_TRY(add_words(&filters, here, graph, "[],;", error));
    for (int i = 0; i < filters.count; i++) {
        PS_TRY(add_words(names, here, filters.paths[i], "=:", error));
        /* A value may have an equals sign of its own. */
        const char *options = strchr(filters.paths[i], '=');
        if (options)
            PS_TRY(add_words(names, here, options + 1, ":", error));
    }
    return PS_OK;
}

static int add_entries(ps_path_list *names, const char *path, char *text, ps_error *error)
{
    const ps_span folder = {path, (size_t)(ps_path_name(path) - path)};
    const bool concat = av_strstart(text, "ffconcat", NULL);
    char *rest;
    for (const char *line = strtok_r(text, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest))
        if (!concat)
            PS_TRY(add_name(names, folder, line, error));
        else if (av_strstart(line + strspn(line, " \t"), "file", &line))
            PS_TRY(add_words(names, folder, line, "", error));
    return PS_OK;
}

static bool is_playlist(const char *path)
{
    char start[8] = "";
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    const bool read = fread(start, 7, 1, file) == 1;
    return !fclose(file) && read && (!strcmp(start, "ffconca") || !strcmp(start, "#EXTM3U"));
}

int ps_input_references(ps_path_list *names, const char *input, ps_error *error)
{
    const ps_input_kind kind = ps_input_kind_of(input);
    if (kind == PS_INPUT_GRAPH)
        return add_graph(names, input + strlen("lavfi:"), error);
    if (kind != PS_INPUT_FILE || !is_playlist(input))
        return PS_OK;
    PS_SCOPED(ps_bytes) text = {0};
    PS_TRY(ps_file_read(input, MAX_PLAYLIST_BYTES, &text, error));
    return add_entries(names, input, (char *)text.data, error);
}
