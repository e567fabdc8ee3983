/* The factored gated autoencoder (Memisevic, 2011). The mapping units h are inferred from a noisy
 * pair as in the RBM, and each patch is rebuilt from the other:
 *
 *     y^ = W' (V x . U h) + b,      x^ = V' (W y . U h) + a,      cost = (|x^ - x|^2 + |y^ - y|^2)
 * / 2
 *
 * These are the RBM's conditional means, and y^ - y is minus the slope of its free energy against
 * y. So the weights define the same energy (Im and Taylor, 2015), and pairs are scored in the same
 * way. */
#include "learners/rbm/gibbs.h"

#include "learners/matrix.h"

size_t ps_gated_room(const ps_rbm *rbm, int count)
{
    return (size_t)count * (rbm->visible + 4 * rbm->shape.factors + rbm->shape.hidden);
}

static void add_products(float *restrict sum, const float *a, const float *b, int count)
{
    for (int i = 0; i < count; i++)
        sum[i] += a[i] * b[i];
}

double ps_gated_cost(ps_chain *chain, const float *const clean[2], float *room, float weight,
                     float *gradient)
{
    const ps_rbm *rbm = chain->rbm;
    const ps_rbm_parts d = ps_rbm_parts_of(rbm, gradient);
    const int n = chain->count, factors = rbm->shape.factors, hidden = rbm->shape.hidden,
              visible = rbm->visible, wide = n * factors;
    /* Each is the cost's slope against what it is named after. */
    float *d_factors[] = {room, room + wide}, *d_gates = room + 2 * wide,
          *d_products = room + 3 * wide;
    float *d_sums = room + 4 * wide, *misses = d_sums + n * hidden;
    memset(room, 0, 3 * sizeof(float) * wide);
    for (int view = 0; view < 2; view++)
        ps_chain_filter(chain, view);
    ps_chain_infer(chain);

    double cost = 0;
    for (int view = 0; view < 2; view++) {
        ps_chain_predict(chain, view, misses);
        ps_add_row(misses, -1, clean[view], n * visible);
        cost += ps_dot(misses, misses, (size_t)n * visible) / 2;
        ps_multiply(factors, visible, n, weight, chain->products, true, misses, false, 1,
                    view ? d.w : d.v);
        ps_add_rows(view ? d.b : d.a, weight, misses, n, visible);
        ps_multiply(n, factors, visible, 1, misses, false, view ? rbm->parts.w : rbm->parts.v, true,
                    0, d_products);
        add_products(d_gates, d_products, chain->factors[!view], wide);
        add_products(d_factors[!view], d_products, chain->gates, wide);
    }
    ps_multiply(factors, hidden, n, weight, d_gates, true, chain->hidden, false, 1, d.u);
    ps_multiply(n, hidden, factors, 1, d_gates, false, rbm->parts.u, false, 0, d_sums);
    for (int i = 0; i < n * hidden; i++)
        d_sums[i] *= chain->hidden[i] * (1 - chain->hidden[i]);
    ps_add_rows(d.c, weight, d_sums, n, hidden);
    ps_chain_set_products(chain, chain->factors[0], chain->factors[1]);
    ps_multiply(factors, hidden, n, weight, chain->products, true, d_sums, false, 1, d.u);
    ps_multiply(n, factors, hidden, 1, d_sums, false, rbm->parts.u, true, 0, d_products);
    for (int view = 0; view < 2; view++) {
        add_products(d_factors[view], d_products, chain->factors[!view], wide);
        ps_multiply(factors, visible, n, weight, d_factors[view], true, chain->visible[view], false,
                    1, view ? d.w : d.v);
    }
    return cost;
}
