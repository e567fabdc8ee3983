/* For the energy in descriptors/rbm/scorer.c, with . the product element by element:
 *
 *     p(h | x, y) = Bernoulli(sigmoid(U' (V x . W y) + c))
 *     p(x | y, h) = Normal(V' (W y . U h) + a, I),      and y likewise.
 *
 * The gradient of the free energy is that of the energy at the mean of h:
 *
 *     dU = -(V x . W y) h',   dV = -(W y . U h) x',   da = a - x,   dc = -h,   and W, b likewise.
 *
 * With tied filters, the gradients of V and W fall on the same array and add up. */
#include "learners/rbm/gibbs.h"

#include "descriptors/logistic.h"
#include "descriptors/normalise.h"
#include "learners/matrix.h"
#include "learners/whiten.h"

int ps_chain_init(ps_chain *chain, const ps_rbm *rbm, int count, ps_error *error)
{
    PS_TRY(ps_blas_load(error));
    const size_t visible = (size_t)count * rbm->visible,
                 factors = (size_t)count * rbm->shape.factors;
    float *memory =
        ps_alloc(2 * visible + 4 * factors + (size_t)count * rbm->shape.hidden, sizeof(float));
    if (!memory)
        return PS_NO_MEMORY(error);
    float *wide = memory + 2 * visible;
    *chain = (ps_chain){rbm,
                        count,
                        {memory, memory + visible},
                        {wide, wide + factors},
                        wide + 4 * factors,
                        wide + 2 * factors,
                        wide + 3 * factors};
    return PS_OK;
}

void ps_chain_free(ps_chain *chain)
{
    free(chain->visible[0]);
}

void ps_chain_set_products(ps_chain *chain, const float *a, const float *b)
{
    float *restrict products = chain->products;
    for (int i = 0, total = chain->count * chain->rbm->shape.factors; i < total; i++)
        products[i] = a[i] * b[i];
}

static void set_gates(ps_chain *chain)
{
    const ps_rbm *rbm = chain->rbm;
    ps_multiply(chain->count, rbm->shape.factors, rbm->shape.hidden, 1, chain->hidden, false,
                rbm->parts.u, true, 0, chain->gates);
}

void ps_rbm_see(const ps_rbm *rbm, const float *patches, int stride, int count, float *visible)
{
    ps_whiten(&rbm->whitening, patches, stride, count, visible);
    ps_rows_equalise(visible, count, rbm->visible);
}

void ps_chain_filter(ps_chain *chain, int view)
{
    const ps_rbm *rbm = chain->rbm;
    ps_multiply(chain->count, rbm->shape.factors, rbm->visible, 1, chain->visible[view], false,
                view ? rbm->parts.w : rbm->parts.v, true, 0, chain->factors[view]);
}

double ps_chain_infer(ps_chain *chain)
{
    const ps_rbm *rbm = chain->rbm;
    ps_chain_set_products(chain, chain->factors[0], chain->factors[1]);
    ps_repeat_row(chain->hidden, chain->count, rbm->parts.c, rbm->shape.hidden);
    ps_multiply(chain->count, rbm->shape.hidden, rbm->shape.factors, 1, chain->products, false,
                rbm->parts.u, false, 1, chain->hidden);
    double energy = -ps_sum_of_softplus(chain->hidden, chain->count * rbm->shape.hidden);
    ps_logistic(chain->hidden, chain->count * rbm->shape.hidden);
    for (int view = 0; view < 2; view++)
        for (int i = 0; i < chain->count; i++) {
            const float *row = chain->visible[view] + i * rbm->visible,
                        *bias = view ? rbm->parts.b : rbm->parts.a;
            for (int k = 0; k < rbm->visible; k++)
                energy += (row[k] - bias[k]) * (row[k] - bias[k]) / 2;
        }
    return energy;
}

static void set_mean(ps_chain *chain, int view, float *mean)
{
    const ps_rbm *rbm = chain->rbm;
    ps_chain_set_products(chain, chain->factors[!view], chain->gates);
    ps_repeat_row(mean, chain->count, view ? rbm->parts.b : rbm->parts.a, rbm->visible);
    ps_multiply(chain->count, rbm->visible, rbm->shape.factors, 1, chain->products, false,
                view ? rbm->parts.w : rbm->parts.v, false, 1, mean);
}

void ps_chain_predict(ps_chain *chain, int view, float *mean)
{
    set_gates(chain);
    set_mean(chain, view, mean);
}

void ps_chain_sweep(ps_chain *chain, ps_random *random)
{
    for (int i = 0; i < chain->count * chain->rbm->shape.hidden; i++)
        chain->hidden[i] = ps_random_unit(random) < chain->hidden[i] ? 1 : 0;
    set_gates(chain);
    const int first = ps_random_below(random, 2);
    for (int turn = 0; turn < 2; turn++) {
        const int view = first ^ turn;
        set_mean(chain, view, chain->visible[view]);
        for (int i = 0; i < chain->count * chain->rbm->visible; i++)
            chain->visible[view][i] += ps_random_normal(random);
        /* The data all have one length. Nothing bounds the energy for long rows, and a chain that
         * is let off that sphere runs away. */
        ps_rows_equalise(chain->visible[view], chain->count, chain->rbm->visible);
        ps_chain_filter(chain, view);
    }
}

void ps_chain_add_gradient(ps_chain *chain, float weight, float *gradient)
{
    const ps_rbm *rbm = chain->rbm;
    const ps_rbm_parts d = ps_rbm_parts_of(rbm, gradient);
    const int factors = rbm->shape.factors, hidden = rbm->shape.hidden, visible = rbm->visible;
    ps_multiply(factors, hidden, chain->count, -weight, chain->products, true, chain->hidden, false,
                1, d.u);
    ps_add_rows(d.c, -weight, chain->hidden, chain->count, hidden);
    set_gates(chain);
    for (int view = 0; view < 2; view++) {
        ps_chain_set_products(chain, chain->factors[!view], chain->gates);
        ps_multiply(factors, visible, chain->count, -weight, chain->products, true,
                    chain->visible[view], false, 1, view ? d.w : d.v);
        ps_add_row(view ? d.b : d.a, weight * (float)chain->count,
                   view ? rbm->parts.b : rbm->parts.a, visible);
        ps_add_rows(view ? d.b : d.a, -weight, chain->visible[view], chain->count, visible);
    }
}
