#include "evaluation/report/learning.h"

#include <stdio.h>

#include "evaluation/report/evaluation.h"
#include "evaluation/report/figures.h"
#include "evaluation/report/page.h"
#include "learners/online/journal.h"
#include "media/input.h"

enum { MAX_POINTS = 600, SAMPLES = 48, NAMED_INPUTS = 8 };

static void put_measure(ps_bytes *text, const char *name, const ps_paired_result *r, bool share)
{
    const double unit = share ? 100 : 1;
    const char *sign = share ? "%" : "";
    ps_bytes_printf(text, "%s %s from %.1f%s to %.1f%s (%+.1f to %+.1f)", name,
                    r->low > 0    ? "rose"
                    : r->high < 0 ? "fell"
                                  : "did not clearly change, going",
                    unit * r->first, sign, unit * r->second, sign, unit * r->low, unit * r->high);
}

/* `openings` has words for each outcome. */
static void put_judged(ps_bytes *text, const ps_learning_verdict *v, const char *const *openings)
{
    ps_bytes_printf(text, "%s: on %lld held-out pair%s of frames, %.0f apart, ",
                    openings[v->outcome], (long long)v->frame_pairs, v->frame_pairs == 1 ? "" : "s",
                    v->gap);
    if (isfinite(v->held.high)) {
        put_measure(text, "the points held", &v->held, true);
        ps_bytes_puts(text, ", and ");
    }
    put_measure(text, "correct matches", &v->correct, false);
    ps_bytes_puts(text, ". Brackets give the 95% interval of a change.");
}

void ps_put_learning_verdict(ps_bytes *text, const ps_online_totals *t)
{
    static const char *const openings[] = {[PS_HELPED] = "Learning helped",
                                           [PS_NO_CHANGE] = "Learning made no clear change",
                                           [PS_HARMED] = "Learning did harm",
                                           [PS_MIXED] = "Learning had mixed results"};
    const ps_paired_result *v = &t->rbm_errors;
    if (t->verdict.frame_pairs)
        put_judged(text, &t->verdict, openings);
    else if (!t->updates)
        ps_bytes_printf(text, "Nothing was learned: %s",
                        t->paused ? "learning was paused."
                        : t->warm ? "there are enough pairs, but no update has been made."
                                  : "the footage gave too few pairs. Learning starts at "
                                    "train.batch pairs, or learn.warm_up if that is more.");
    else if (!t->changed)
        ps_bytes_puts(text,
                      "Learning made no change: no new weights have passed the gate in this run.");
    else if (!t->rbm_pairs || !isfinite(v->high))
        ps_bytes_puts(text, "Whether learning helped is not known: too little of this run's "
                            "footage could be followed and held out.");
    else
        ps_bytes_printf(text,
                        "Learning %s: the error on %lld held-out pairs went from %.1f%% to %.1f%% "
                        "(95%% interval of the change: %+.1f to %+.1f).",
                        v->high < 0  ? "helped"
                        : v->low > 0 ? "did harm"
                                     : "made no clear change",
                        (long long)t->rbm_pairs, 100 * v->first, 100 * v->second, 100 * v->low,
                        100 * v->high);
}

typedef enum { LOSS, ERROR, REFUSED_ERROR, ORIGIN_ERROR, DRIFT, DRIFT_LIMIT, CURVES } curve;

/* The held-out tracks change as footage comes in, and the error with them. Only its difference from
 * that of the starting weights, on the same tracks, shows what learning has done. */
static double value_of(const ps_journal_entry *e, curve which, double drift_limit)
{
    const bool published = e->verdict == PS_PUBLISHED;
    const double change = e->error - e->origin_error;
    const double values[] = {e->loss,
                             published ? change : NAN,
                             published ? NAN : change,
                             isfinite(change) ? 0 : NAN,
                             e->drift,
                             isfinite(e->drift) ? drift_limit : NAN};
    return values[which];
}

static void put_plot(ps_bytes *page, const char *title, const char *steps, const char *label,
                     const ps_series *series, int count)
{
    ps_plot plot = {title, steps, label, {INFINITY, INFINITY}, {-INFINITY, -INFINITY}, false, NAN};
    for (const ps_series *s = series; s < series + count; s++)
        for (const ps_point *p = s->points; p < s->points + s->count; p++) {
            plot.low = (ps_point){fminf(plot.low.x, p->x), fminf(plot.low.y, p->y)};
            plot.high = (ps_point){fmaxf(plot.high.x, p->x), fmaxf(plot.high.y, p->y)};
        }
    const float margin = plot.high.y > plot.low.y ? (plot.high.y - plot.low.y) / 20 : 1;
    plot.low.y -= margin;
    plot.high.y += margin;
    if (plot.low.x < plot.high.x) /* a single point makes no curve */
        ps_page_plot(page, &plot, series, count);
}

static void put_curves(ps_bytes *page, const ps_journal_entry *entries, int count, double limit)
{
    static const char *const names[] = {NULL,    "published",       "refused", "starting weights",
                                        "drift", "the gate's limit"};
    static const char steps[] = "updates since the first test of new weights";
    ps_point points[CURVES][MAX_POINTS];
    ps_series series[CURVES];
    for (int c = 0; c < CURVES; c++) {
        series[c] = (ps_series){names[c], points[c], 0,
                                c == ERROR || c == REFUSED_ERROR ? PS_SERIES_DOTS : PS_SERIES_LINE};
        for (int i = 0; i < count; i += count / MAX_POINTS + 1)
            if (isfinite(value_of(&entries[i], (curve)c, limit)))
                points[c][series[c].count++] =
                    (ps_point){(float)(entries[i].updates - entries->updates),
                               (float)value_of(&entries[i], (curve)c, limit)};
    }
    ps_bytes_puts(page, "<div class=\"row\">");
    put_plot(page, "Training loss.", steps, "loss", &series[LOSS], 1);
    put_plot(page,
             "Each new version's error, less that of the starting weights; below zero is better. "
             "These are the gate's tracks, and the verdict above is on other footage.",
             steps, "change of error, in points", &series[ERROR], 3);
    put_plot(page,
             "How far the descriptors of generated patches have moved from the starting "
             "weights', as a share of the distance between unrelated ones.",
             steps, "drift", &series[DRIFT], isnan(limit) ? 1 : 2);
    ps_bytes_puts(page, "</div>\n");
}

/* The log also has the folder's earlier runs. */
static void put_counts(ps_bytes *page, const ps_online_totals *t, const ps_journal_entry *entries,
                       int count)
{
    static const char *const words[PS_VERDICTS] = {
        [PS_REFUSED_WORSE] = "as worse than those in use",
        [PS_REFUSED_DRIFTED] = "for too much drift",
        [PS_REFUSED_DIVERGED] = "as diverged",
        [PS_UNJUDGED] = "before enough tracks were held out"};
    const int earlier = (int)PS_MAX(count - t->published - t->refused, 0);
    int tally[PS_VERDICTS] = {0};
    for (int i = earlier; i < count; i++)
        tally[entries[i].verdict]++;
    ps_bytes_printf(page, "<p>New weights in this run: %lld published, %lld refused",
                    (long long)t->published, (long long)t->refused);
    for (int verdict = 0; verdict < PS_VERDICTS; verdict++)
        if (words[verdict] && tally[verdict])
            ps_bytes_printf(page, "; %d %s", tally[verdict], words[verdict]);
    if (t->dense_updates)
        ps_bytes_printf(page, ". Of the dense net: %lld published, %lld refused",
                        (long long)t->dense_published, (long long)t->dense_refused);
    ps_bytes_printf(page,
                    ". A version's number also counts earlier runs, and changes to the dense net "
                    "and to the ranking of keypoints.%s</p>\n",
                    earlier ? " The curves include the earlier runs." : "");
}

static void put_samples(ps_bytes *page, const ps_replay *replay)
{
    ps_pair pairs[SAMPLES];
    ps_batch batch = {.pairs = pairs};
    ps_replay_draw(replay, SAMPLES, &(ps_random){0}, &batch);
    ps_bytes patches = {0};
    for (int i = 0; i < 2 * SAMPLES; i++)
        ps_bytes_append(&patches, pairs[i / 2].patches[i % 2], (size_t)batch.side * batch.side);
    char caption[200];
    (void)snprintf(caption, sizeof caption,
                   "The two ends of tracks, drawn at random from the %d in the buffer. The network "
                   "sees the middle %d of their %d pixels.",
                   ps_replay_count(replay), ps_batch_width(&batch), batch.side);
    ps_page_element(page, "h2", "Mined pairs");
    if (!(page->failed |= patches.failed))
        ps_page_pairs(page, patches.data, SAMPLES, batch.side, 8, caption);
    ps_bytes_free(&patches);
}

static void put_inputs(ps_bytes *page, const char *start, const ps_path_list *inputs)
{
    ps_page_element(page, "p", "This run started from the model %s, and learned from:", start);
    ps_bytes_puts(page, inputs->count ? "<ul>" : "<ul><li>the cameras that connected to it");
    for (int i = 0; i < PS_MIN(inputs->count, NAMED_INPUTS); i++) {
        char *name = ps_input_public_name(inputs->paths[i]);
        page->failed |= !name;
        if (name)
            ps_page_element(page, "li", "%s", name);
        free(name);
    }
    if (inputs->count > NAMED_INPUTS)
        ps_page_element(page, "li", "and %d more", inputs->count - NAMED_INPUTS);
    ps_bytes_puts(page, "</ul>\n");
}

/* `use` is the command that takes it, up to the path. `model` is NULL for a dense one. */
static void put_model(ps_bytes *page, const char *path, const ps_model *model, const char *use)
{
    PS_SCOPED(ps_bytes) word = {0}, text = {0};
    ps_bytes_printf(&text, "%s%s", strchr(path, '/') ? "" : "./", path); /* so no built-in name */
    if (!text.failed)
        ps_put_shell_word(&word, (const char *)text.data);
    text.size = 0;
    if ((page->failed |= text.failed || word.failed))
        return;
    ps_bytes_printf(&text, "patchstream %s%s\npatchstream eval CLIP --model default --model %s",
                    use, (const char *)word.data, (const char *)word.data);
    if ((page->failed |= text.failed))
        return;
    ps_bytes_puts(page, "<p>The model is <b>");
    ps_put_html_text(page, path);
    ps_bytes_printf(page, model ? "</b>, at version %lld" : "</b>",
                    model ? (long long)model->version : 0);
    ps_bytes_puts(page,
                  ". To use it, and to compare it with the default on other footage:</p>\n<pre>");
    ps_put_html_text(page, (const char *)text.data);
    ps_bytes_puts(page, "</pre>\n");
}

static void put_comparison(ps_bytes *page, const ps_learning_verdict *v)
{
    static const char *const openings[] = {
        [PS_HELPED] = "It is better than default",
        [PS_NO_CHANGE] = "It does not clearly differ from default",
        [PS_HARMED] = "It is worse than default",
        [PS_MIXED] = "It is better than default in one way, and worse in another"};
    ps_bytes_puts(page, "<p><b>");
    if (v->frame_pairs)
        put_judged(page, v, openings);
    else
        ps_bytes_puts(page, "Too little footage was held out to compare it with default.");
    ps_bytes_puts(page, "</b></p>\n");
}

static int put_filters(ps_bytes *page, const ps_model *model, ps_error *error)
{
    ps_page_element(page, "h2", "Filters");
    ps_bytes_puts(page, "<div class=\"row\">");
    PS_TRY(ps_figures_of(model)->filters(page, model->weights, error));
    ps_bytes_puts(page, "</div>\n");
    return PS_OK;
}

int ps_report_learning(const ps_online *learner, const ps_learning_about *about, const char *path,
                       ps_error *error)
{
    char journal[PS_PATH_SIZE];
    PS_TRY(ps_path_join(journal, about->folder, PS_JOURNAL_FILE, error));
    PS_SCOPED(ps_bytes) log = {0}, page = {0};
    PS_TRY(ps_journal_read(journal, &log, error));
    const ps_journal_entry *entries = (const void *)log.data;
    const ps_model *model = ps_online_subject(learner);
    ps_page_begin(&page, "patchstream learning");
    ps_bytes_puts(&page, "<p><b>");
    ps_put_learning_verdict(&page, about->totals);
    ps_bytes_puts(&page, "</b></p>\n");
    if (about->against_default)
        put_comparison(&page, about->against_default);
    put_model(&page, about->folder, model,
              model == ps_online_published(learner)
                  ? "match CLIP --model "
                  : "match CLIP --set matcher.rbm_score=yes --model ");
    put_inputs(&page, about->model, about->inputs);
    const int count = (int)(log.size / sizeof *entries);
    put_counts(&page, about->totals, entries, count);
    put_curves(&page, entries, count, about->drift_limit);
    if (ps_replay_count(ps_online_replay(learner)))
        put_samples(&page, ps_online_replay(learner));
    PS_TRY(put_filters(&page, model, error));
    return ps_page_save(&page, path, error);
}

static void put_series(ps_bytes *page, const char *title, const char *label, const ps_bytes *points)
{
    const ps_series series = {NULL, (const void *)points->data,
                              (int)(points->size / sizeof(ps_point)), PS_SERIES_LINE};
    page->failed |= points->failed;
    put_plot(page, title, "step", label, &series, 1);
}

int ps_report_training(const ps_training_about *about, const char *path, ps_error *error)
{
    PS_SCOPED(ps_bytes) page = {0};
    ps_page_begin(&page, "patchstream training");
    if (about->compared) {
        ps_page_verdicts(&page, about->compared, 2);
        ps_put_evaluations(&page, about->compared, 2, PS_AS_HTML);
        ps_page_element(&page, "p",
                        "That scene also chose the step whose weights were kept, which favours the "
                        "new model a little.");
    } else if (about->model) {
        ps_page_element(&page, "p",
                        "It was not compared with default: that needs a scene for --validate.");
    }
    put_model(&page, about->path, about->model,
              about->model ? "match CLIP --model " : "track CLIP --view --model ");
    put_inputs(&page, about->start, about->inputs);
    ps_bytes_puts(&page, "<div class=\"row\">");
    put_series(&page, "Training loss.", "loss", about->loss);
    put_series(&page, "The validation scene's FPR95; lower is better.", "FPR95, %", about->fpr95);
    ps_bytes_puts(&page, "</div>\n");
    if (about->model)
        PS_TRY(put_filters(&page, about->model, error));
    return ps_page_save(&page, path, error);
}
