/* What the tests of the dense model have in common. */
#ifndef PS_TESTS_SUPPORT_DENSE_H
#define PS_TESTS_SUPPORT_DENSE_H

/* About the smallest net that has every kind of layer. */
#define SMALL_DENSE_NET                                                                            \
    "conv 16 size=3 pad=1 stride=2, batchnorm affine, a: relu, "                                   \
    "conv 16 size=1 stride=2, batchnorm, b: relu, middle: conv 16 size=1, "                        \
    "conv 16 size=1 stride=2 from=b, batchnorm, relu, coarse: conv 16 size=1, "                    \
    "upsample 2 bilinear from=b, concat a, fine: conv 16 size=1"

#endif
