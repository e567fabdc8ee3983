/* What the fuzzer and the seeded replay both drive: each reader of outside bytes, and then whatever
 * trusts what it accepted. */
#ifndef PS_TESTS_FUZZ_TARGETS_H
#define PS_TESTS_FUZZ_TARGETS_H

#include "core/memory.h"

typedef struct {
    const char *name;
    bool (*run)(const uint8_t *data, size_t size); /* returns whether the input was accepted */
    bool (*seed)(int index, ps_bytes *input);      /* appends a valid input, while there are more */
} fuzz_target;

enum { FUZZ_TARGETS = 9 };

/* Some write files in the current folder. */
extern const fuzz_target fuzz_targets[FUZZ_TARGETS];

#endif
