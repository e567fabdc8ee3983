/* A short, seeded stand-in for `make fuzz`. It finds most under `make sanitize`. */
#include "core/random.h"
#include "tests/fuzz/targets.h"
#include "tests/support/check.h"

enum { MUTANTS = 600 };

static void mutate(ps_bytes *input, ps_random *random)
{
    /* Headers are at the start. */
    const int reach = (int)(ps_random_below(random, 2) ? input->size : PS_MIN(input->size, 600));
    const int at = ps_random_below(random, reach), other = ps_random_below(random, reach);
    const int kind = ps_random_below(random, 8);
    if (kind == 0)
        input->size = (size_t)at + 1;
    else if (kind < 3)
        input->data[at] ^= 1 << other % 8;
    else
        input->data[at] = kind < 5 ? input->data[other] : (uint8_t) "019-\n\xff\x7f"[other % 8];
}

TEST(mutants_are_refused_or_do_no_harm)
{
    ps_random random = {1};
    for (const fuzz_target *target = fuzz_targets; target < fuzz_targets + FUZZ_TARGETS; target++) {
        ps_bytes seed = {0}, mutant = {0};
        int seeds = 0, accepted = 0;
        for (; target->seed(seeds, &seed); seeds++, seed.size = 0)
            CHECK(target->run(seed.data, seed.size));
        AT_LEAST(seeds, 1);
        for (int i = 0; seeds && i < MUTANTS; i++) {
            mutant.size = 0;
            target->seed(i % seeds, &mutant);
            for (int changes = 1 + i % 3; changes; changes--)
                mutate(&mutant, &random);
            accepted += target->run(mutant.data, mutant.size);
        }
        print_message("# %s: %d of %d mutants accepted\n", target->name, accepted, MUTANTS);
        BETWEEN(accepted, 10, MUTANTS - 10);
        ps_bytes_free(&seed);
        ps_bytes_free(&mutant);
    }
}

TEST_MAIN(CASE(mutants_are_refused_or_do_no_harm))
