/* Finds all of a search's points in the frame that it has loaded; private to the search. */
#pragma once

#include "matchers/dense/state.h"

int ps_dense_passes(ps_dense_search *search, ps_error *error);
