/* Group k has n_k cases, whose differences add up to d_k. With K groups and N cases, the mean
 * difference is m = sum d_k / N, and its variance is taken as
 *
 *     (K / (K - 1) sum (d_k - m n_k)^2 + 2 grain^2) / N^2.
 *
 * The last term supposes one more difference each way, or a few lucky cases that happen to agree
 * would look certain. The interval is Student's, with K - 1 degrees of freedom. */
#include "learners/paired.h"

#include <math.h>

void ps_paired_add(ps_paired_sums *sums, int cases, double first, double second)
{
    sums->groups++;
    sums->cases += cases;
    sums->first += first;
    sums->second += second;
    sums->differences_squared += (second - first) * (second - first);
    sums->differences_by_cases += (second - first) * cases;
    sums->cases_squared += (double)cases * cases;
}

/* The 97.5% point, by its series in 1 / freedom where that is good to 1%. */
static double student(double freedom)
{
    static const double few[] = {12.706, 4.303, 3.182};
    return freedom <= 3 ? few[(int)freedom - 1]
                        : 1.96 + (2.372 + (2.823 + 2.556 / freedom) / freedom) / freedom;
}

ps_paired_result ps_paired_finish(const ps_paired_sums *s, double grain)
{
    const double n = fmax(s->cases, 1), mean = (s->second - s->first) / n;
    const double spread = fmax(s->differences_squared - 2 * mean * s->differences_by_cases +
                                   mean * mean * s->cases_squared,
                               0);
    const double reach =
        s->groups < 2 ? INFINITY
                      : student(s->groups - 1) *
                            sqrt(s->groups / (s->groups - 1) * spread + 2 * grain * grain) / n;
    return (ps_paired_result){s->first / n, s->second / n, mean - reach, mean + reach};
}
