/* Makes a tracker, and all that changes or asks it between frames. */
#include "matchers/tracking/parts.h"
#include "matchers/tracking/tracker.h"

size_t ps_tracker_places_size(const ps_tracker_setup *setup)
{
    const ps_loops_setup loops = ps_tracker_loops_setup(setup);
    return ps_loop_memory_size(&loops);
}

static int assemble(ps_tracker *t, ps_error *error)
{
    const ps_tracker_setup *setup = &t->setup;
    const ps_isa isa = setup->arithmetic.isa;
    const ps_matcher_setup matcher =
        ps_tracker_matcher_setup(setup, setup->keeps_patches || setup->rbm);
    PS_TRY(ps_matcher_create(&t->matcher, &matcher, error));
    PS_TRY(ps_describer_create(&t->first_describer, setup->model, setup->arithmetic, error));
    if (setup->rbm)
        PS_TRY(ps_scorer_create(&t->scorer, ps_model_rbm(setup->rbm), isa, error));
    ps_matcher_score_with(t->matcher, t->scorer);

    t->store.descriptor_size = ps_descriptor_size(matcher.type);
    t->store.patch_size = (size_t)matcher.patch_side * matcher.patch_side;
    t->detections =
        (ps_detections){.describer = t->first_describer,
                        .ranking = setup->ranking ? setup->ranking : &setup->model->ranking,
                        .patch_side = ps_model_patch_side(setup->model),
                        .descriptor_size = t->store.descriptor_size,
                        .patch_size = t->store.patch_size};
    t->aligner =
        (ps_aligner){.budget = setup->detector.keypoints,
                     .interval = setup->config.keyframe_interval,
                     .refill = ps_rig_is_known(&setup->config.rig) ? setup->config.rig_refill
                                                                   : setup->config.refill,
                     .mask_margin = setup->detector.mask_margin,
                     .detects_all = ps_tracker_detects_all(&setup->config)};
    if (setup->config.simulate && !setup->chooses_views)
        PS_TRY(ps_hard_matcher_create(&t->aligner.hard_matcher, &matcher, &setup->detector,
                                      t->detections.patch_side, error));
    PS_TRY(ps_extractor_open(&t->detections.extractor, &setup->detector, isa, error));
    /* By calloc, so that it costs nothing until it fills. */
    if (setup->config.seeks_loops && !setup->places &&
        !(t->setup.places = t->own_places = calloc(1, ps_tracker_places_size(setup))))
        return PS_NO_MEMORY(error);
    return PS_OK;
}

int ps_tracker_create(ps_tracker **out, const ps_tracker_setup *setup, ps_error *error)
{
    ps_tracker *t = ps_alloc(1, sizeof *t);
    if (!t)
        return PS_NO_MEMORY(error);
    t->setup = *setup;
    PS_RETURN_NEW(out, t, ps_tracker_destroy, assemble(t, error));
}

void ps_tracker_destroy(ps_tracker *t)
{
    if (!t)
        return;
    ps_reference *references[] = {&t->now, &t->previous, &t->anchor};
    for (int i = 0; i < PS_COUNT(t->pyramids); i++) {
        ps_pyramid_free(&t->pyramids[i]);
        ps_held_features_free(&references[i]->features);
        free(references[i]->tracks);
    }
    ps_describer_destroy(t->first_describer);
    ps_describer_destroy(t->adopted_describer);
    ps_scorer_destroy(t->scorer);
    ps_matcher_destroy(t->matcher);
    ps_store_free(&t->store);
    ps_detections_free(&t->detections);
    ps_aligner_free(&t->aligner);
    ps_redetector_free(&t->redetector);
    ps_follower_destroy(t->follower);
    ps_dense_search_destroy(t->search);
    ps_view_selector_free(&t->selector);
    ps_loop_finder_destroy(t->loop_finder);
    free(t->own_places);
    ps_stereo_free(&t->stereo);
    ps_speck_filter_free(&t->specks);
    ps_field_free(&t->motion);
    ps_bytes_free(&t->how_found);
    ps_bytes_free(&t->covariances);
    ps_bytes_free(&t->matches);
    ps_bytes_free(&t->done);
    ps_bytes_free(&t->place_descriptors);
    free(t);
}

int ps_tracker_adopt(ps_tracker *t, const ps_model *model, const ps_model *rbm, ps_error *error)
{
    ps_describer *describer;
    ps_scorer *scorer = NULL;
    PS_TRY(ps_describer_create(&describer, model, t->setup.arithmetic, error));
    if (rbm && ps_scorer_create(&scorer, ps_model_rbm(rbm), t->setup.arithmetic.isa, error)) {
        ps_describer_destroy(describer);
        return PS_FAILED;
    }
    ps_describer_destroy(t->adopted_describer);
    ps_scorer_destroy(t->scorer);
    t->detections.describer = t->adopted_describer = describer;
    t->detections.ranking = t->setup.ranking ? t->setup.ranking : &model->ranking;
    ps_matcher_score_with(t->matcher, t->scorer = scorer);
    ps_hard_matcher_forget(t->aligner.hard_matcher);
    for (int i = 0; i < t->store.count; i++) {
        uint8_t *appearance = t->store.tracks[i]->look->appearance;
        ps_describe(describer, appearance + t->store.descriptor_size, 1, appearance);
    }
    ps_held_features *anchor = &t->anchor.features;
    if (t->has_anchor)
        ps_describe(describer, anchor->patches, anchor->count, anchor->descriptors);
    return PS_OK;
}

int ps_tracker_adopt_dense(ps_tracker *t, const ps_dense_model *dense, ps_error *error)
{
    if (t->search)
        PS_TRY(ps_dense_search_adopt(t->search, dense, error));
    t->setup.dense = dense;
    return t->follower ? ps_follower_adopt(t->follower, dense, error) : PS_OK;
}

void ps_tracker_restart(ps_tracker *t)
{
    t->has_now = t->selector.has_view = false;
    t->plane = (ps_plane_history){0};
    t->uncertainty = (ps_uncertainty){0};
    t->has_anchor &= t->setup.mode == PS_REFERENCE_FIXED;
    ps_store_clear(&t->store, t->has_anchor);
    ps_hard_matcher_forget(t->aligner.hard_matcher);
}

int ps_tracker_detections(ps_tracker *t, const ps_keypoint **keypoints,
                          const ps_scale_space **space, ps_error *error)
{
    PS_TRY(ps_detections_find(&t->detections, error));
    PS_TRY(ps_detections_build_space(&t->detections, error));
    *keypoints = t->detections.features.keypoints;
    *space = t->detections.extractor.space;
    return t->detections.features.count;
}

bool ps_tracker_remembers(const ps_tracker *t, int64_t track)
{
    return ps_store_find(&t->store, track);
}

void ps_tracker_skip_to(ps_tracker *t, int64_t next_track)
{
    t->store.next_id = PS_MAX(t->store.next_id, next_track);
}
