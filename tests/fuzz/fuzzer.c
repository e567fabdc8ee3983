/* libFuzzer's entry points. $FUZZ_TARGET names the reader, whose seeds are written to ./corpus. */
#include <stdio.h>
#include <string.h>

#include "core/file.h"
#include "tests/fuzz/targets.h"

static const fuzz_target *target;

// NOLINTBEGIN(readability-non-const-parameter): the signatures are libFuzzer's
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (int i = 0; i < FUZZ_TARGETS; i++)
        target = name && !strcmp(name, fuzz_targets[i].name) ? &fuzz_targets[i] : target;
    ps_error error;
    if (!target || ps_folder_make("corpus", &error))
        abort();
    ps_bytes seed = {0};
    for (int index = 0; target->seed(index, &seed); index++, seed.size = 0) {
        char path[32];
        (void)snprintf(path, sizeof path, "corpus/seed-%d", index);
        if (ps_file_replace(path, &(ps_span){seed.data, seed.size}, 1, &error))
            abort();
    }
    ps_bytes_free(&seed);
    return 0;
}
// NOLINTEND(readability-non-const-parameter)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run(data, size);
    return 0;
}
