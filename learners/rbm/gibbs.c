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

#include <cblas.h>
#include <string.h>

int ps_chain_init(ps_chain *chain, const ps_rbm *rbm, int count, ps_error *error)
{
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

/* out = alpha op(a) op(b) + beta out, for packed rows; op(a) is rows x depth. */
static void multiply(int rows, int columns, int depth, float alpha, const float *a, bool turn_a,
                     const float *b, bool turn_b, float beta, float *out)
{
    cblas_sgemm(CblasRowMajor, turn_a ? CblasTrans : CblasNoTrans,
                turn_b ? CblasTrans : CblasNoTrans, rows, columns, depth, alpha, a,
                turn_a ? rows : depth, b, turn_b ? depth : columns, beta, out, columns);
}

static void repeat_row(float *rows, int count, const float *row, int length)
{
    for (int i = 0; i < count; i++)
        memcpy(rows + i * length, row, sizeof(float) * length);
}

static void set_products(ps_chain *chain, const float *a, const float *b)
{
    float *restrict products = chain->products;
    for (int i = 0, total = chain->count * chain->rbm->shape.factors; i < total; i++)
        products[i] = a[i] * b[i];
}

static void set_gates(ps_chain *chain)
{
    const ps_rbm *rbm = chain->rbm;
    multiply(chain->count, rbm->shape.factors, rbm->shape.hidden, 1, chain->hidden, false,
             rbm->parts.u, true, 0, chain->gates);
}

void ps_chain_filter(ps_chain *chain, int view)
{
    const ps_rbm *rbm = chain->rbm;
    multiply(chain->count, rbm->shape.factors, rbm->visible, 1, chain->visible[view], false,
             view ? rbm->parts.w : rbm->parts.v, true, 0, chain->factors[view]);
}

double ps_chain_infer(ps_chain *chain)
{
    const ps_rbm *rbm = chain->rbm;
    set_products(chain, chain->factors[0], chain->factors[1]);
    repeat_row(chain->hidden, chain->count, rbm->parts.c, rbm->shape.hidden);
    multiply(chain->count, rbm->shape.hidden, rbm->shape.factors, 1, chain->products, false,
             rbm->parts.u, false, 1, chain->hidden);
    double energy = 0;
    for (int i = 0; i < chain->count * rbm->shape.hidden; i++) {
        const float z = chain->hidden[i], tail = expf(-PS_MIN(fabsf(z), 30)); /* no denormals */
        energy -= PS_MAX(z, 0) + logf(1 + tail);
        chain->hidden[i] = (z > 0 ? 1 : tail) / (1 + tail);
    }
    for (int view = 0; view < 2; view++)
        for (int i = 0; i < chain->count; i++) {
            const float *row = chain->visible[view] + i * rbm->visible,
                        *bias = view ? rbm->parts.b : rbm->parts.a;
            for (int k = 0; k < rbm->visible; k++)
                energy += (row[k] - bias[k]) * (row[k] - bias[k]) / 2;
        }
    return energy;
}

static void set_mean(ps_chain *chain, int view)
{
    const ps_rbm *rbm = chain->rbm;
    set_products(chain, chain->factors[!view], chain->gates);
    repeat_row(chain->visible[view], chain->count, view ? rbm->parts.b : rbm->parts.a,
               rbm->visible);
    multiply(chain->count, rbm->visible, rbm->shape.factors, 1, chain->products, false,
             view ? rbm->parts.w : rbm->parts.v, false, 1, chain->visible[view]);
}

void ps_chain_predict(ps_chain *chain, int view)
{
    set_gates(chain);
    set_mean(chain, view);
}

void ps_chain_sweep(ps_chain *chain, ps_random *random)
{
    for (int i = 0; i < chain->count * chain->rbm->shape.hidden; i++)
        chain->hidden[i] = ps_random_unit(random) < chain->hidden[i] ? 1 : 0;
    set_gates(chain);
    const int first = ps_random_below(random, 2);
    for (int turn = 0; turn < 2; turn++) {
        const int view = first ^ turn;
        set_mean(chain, view);
        for (int i = 0; i < chain->count * chain->rbm->visible; i++)
            chain->visible[view][i] += ps_random_normal(random);
        /* The data all have one length. Nothing bounds the energy for long rows, and a chain that
         * is let off that sphere runs away. */
        ps_rbm_equalise(chain->rbm, chain->visible[view], chain->count);
        ps_chain_filter(chain, view);
    }
}

void ps_chain_add_gradient(ps_chain *chain, float weight, float *gradient)
{
    const ps_rbm *rbm = chain->rbm;
    const ps_rbm_parts d = ps_rbm_parts_of(rbm, gradient);
    const int factors = rbm->shape.factors, hidden = rbm->shape.hidden, visible = rbm->visible;
    multiply(factors, hidden, chain->count, -weight, chain->products, true, chain->hidden, false, 1,
             d.u);
    for (int i = 0; i < chain->count; i++)
        cblas_saxpy(hidden, -weight, chain->hidden + i * hidden, 1, d.c, 1);
    set_gates(chain);
    for (int view = 0; view < 2; view++) {
        set_products(chain, chain->factors[!view], chain->gates);
        multiply(factors, visible, chain->count, -weight, chain->products, true,
                 chain->visible[view], false, 1, view ? d.w : d.v);
        cblas_saxpy(visible, weight * (float)chain->count, view ? rbm->parts.b : rbm->parts.a, 1,
                    view ? d.b : d.a, 1);
        for (int i = 0; i < chain->count; i++)
            cblas_saxpy(visible, -weight, chain->visible[view] + i * visible, 1, view ? d.b : d.a,
                        1);
    }
}
