/* patchstream model info M, and model export M --onnx FILE */
#include <inttypes.h>
#include <string.h>

#include "descriptors/convnet/convnet.h"
#include "descriptors/dense/model.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

static void describe_model(const ps_model *model, ps_bytes *output)
{
    const ps_descriptor_type type = ps_model_descriptor_type(model);
    const int side = ps_model_patch_side(model);
    ps_bytes_printf(
        output, "kind           %s\npatch          %dx%d\ndescriptor     %d %s, %s distance\n",
        model->kind->name, side, side, type.length,
        type.metric == PS_METRIC_HAMMING ? "bits" : "floats", ps_metric_name(type.metric));
    if (!ps_model_is_learned(model))
        return;
    ps_bytes_printf(output, "version        %" PRId64 "\nupdates        %" PRId64 "\n",
                    model->version, model->updates);
    ps_bytes_printf(output, "ranks points   %s\n",
                    ps_ranking_is_trained(&model->ranking) ? "yes" : "no");
    model->kind->summarise(model->weights, output);
}

static int run_dense(const char *name, bool export, ps_bytes *result, ps_error *error)
{
    ps_dense_model *model;
    PS_TRY(ps_dense_model_open(&model, name, error));
    const int status = export ? ps_dense_model_to_onnx(model, result, error) : PS_OK;
    if (!export)
        ps_dense_model_summarise(model, result);
    ps_dense_model_destroy(model);
    return status;
}

static int run_other(const char *name, bool export, ps_bytes *result, ps_error *error)
{
    ps_model *model;
    PS_TRY(ps_model_open(&model, name, error));
    int status = PS_OK;
    if (!export)
        describe_model(model, result);
    else if (!ps_model_convnet(model))
        status = PS_REFUSE(error, "%s is no convnet, and only those can be exported", name);
    else if (!(status = ps_convnet_to_onnx(ps_model_convnet(model), result, error)) && model->code)
        ps_warn("the file gives the network's outputs, and not their binary code");
    ps_model_destroy(model);
    return status;
}

static int write_export(const ps_options *options, const char *name, const ps_bytes *file,
                        ps_error *error)
{
    ps_paths_read(options->paths, name, PS_READ_MODEL);
    ps_paths_write(options->paths, options->onnx, PS_WRITE_FILE);
    PS_TRY(ps_paths_claim(options->paths, error));
    return ps_file_replace(options->onnx, &(ps_span){file->data, file->size}, 1, error);
}

int ps_model_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    char *const *words = options->arguments.paths;
    if (options->arguments.count != 2 || strcmp(words[0], options->onnx ? "export" : "info") != 0)
        return PS_REFUSE(
            error, "expected: patchstream model info M, or patchstream model export M --onnx FILE");
    ps_bytes file = {0};
    int status = (ps_names_dense_model(words[1]) ? run_dense : run_other)(
        words[1], options->onnx, options->onnx ? &file : output, error);
    if (!status && options->onnx)
        status = write_export(options, words[1], &file, error);
    ps_bytes_free(&file);
    return status;
}
