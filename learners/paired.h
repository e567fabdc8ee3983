/* Compares two models that were measured on the same cases. */
#pragma once

/* Sums over groups of cases; zero-initialise it. */
typedef struct {
    double groups, cases, first, second;
    double differences_squared, differences_by_cases, cases_squared;
} ps_paired_sums;

/* Means for a case. It has no padding. */
typedef struct {
    double first, second;
    double low, high; /* the 95% interval of second - first; infinite with under two groups */
} ps_paired_result;

/* Adds a group of cases that may depend on each other, with each model's total over them. */
void ps_paired_add(ps_paired_sums *sums, int cases, double first, double second);

/* `grain` is the least difference that a case can make: 1 for counts, and 0 for real values. */
ps_paired_result ps_paired_finish(const ps_paired_sums *sums, double grain);
