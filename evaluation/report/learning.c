#include "evaluation/report/learning.h"

#include <stdio.h>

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

static void put_judged(ps_bytes *text, const ps_learning_verdict *v)
{
    ps_bytes_printf(text, "Learning %s: on %lld held-out pair%s of frames, %.0f apart, ",
                    v->outcome == PS_HELPED   ? "helped"
                    : v->outcome == PS_HARMED ? "did harm"
                    : v->outcome == PS_MIXED  ? "had mixed results"
                                              : "made no clear change",
                    (long long)v->frame_pairs, v->frame_pairs == 1 ? "" : "s", v->gap);
    if (isfinite(v->held.high)) {
        put_measure(text, "the points held", &v->held, true);
        ps_bytes_puts(text, ", and ");
    }
    put_measure(text, "correct matches", &v->correct, false);
    ps_bytes_puts(text, ". Brackets give the 95% interval of a change.");
}

void ps_put_learning_verdict(ps_bytes *text, const ps_online_totals *t)
{
    const ps_paired_result *v = &t->rbm_errors;
    if (t->verdict.frame_pairs)
        put_judged(text, &t->verdict);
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

static void put_plot(ps_bytes *page, const char *title, const char *label, const ps_series *series,
                     int count)
{
    ps_plot plot = {title,
                    "updates since the first test of new weights",
                    label,
                    {INFINITY, INFINITY},
                    {-INFINITY, -INFINITY},
                    false,
                    NAN};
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
    put_plot(page, "Training loss.", "loss", &series[LOSS], 1);
    put_plot(page,
             "Each new version's error, less that of the starting weights; below zero is better. "
             "These are the gate's tracks, and the verdict above is on other footage.",
             "change of error, in points", &series[ERROR], 3);
    put_plot(page,
             "How far the descriptors of generated patches have moved from the starting "
             "weights', as a share of the distance between unrelated ones.",
             "drift", &series[DRIFT], isnan(limit) ? 1 : 2);
    ps_bytes_puts(page, "</div>\n");
}

static void put_verdicts(ps_bytes *page, const ps_journal_entry *entries, int count)
{
    int tally[PS_VERDICTS] = {0};
    for (int i = 0; i < count; i++)
        tally[entries[i].verdict]++;
    static const char *const words[PS_VERDICTS] = {
        [PS_REFUSED_WORSE] = "refused as worse than the one in use",
        [PS_REFUSED_DRIFTED] = "refused for too much drift",
        [PS_REFUSED_DIVERGED] = "refused as diverged",
        [PS_UNJUDGED] = "dropped before enough tracks were held out"};
    ps_bytes_printf(page, "<p>New versions in this folder's log: %d published",
                    tally[PS_PUBLISHED]);
    for (int verdict = 0; verdict < PS_VERDICTS; verdict++)
        if (words[verdict] && tally[verdict])
            ps_bytes_printf(page, "; %d %s", tally[verdict], words[verdict]);
    ps_bytes_puts(page, ".</p>\n");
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

static void put_about(ps_bytes *page, const ps_learning_about *about)
{
    const int count = about->inputs->count;
    ps_page_element(
        page, "p", "This run started from the model %s, and saved its work in %s. It learned from:",
        about->model, about->folder);
    ps_bytes_puts(page, count ? "<ul>" : "<ul><li>the cameras that connected to it");
    for (int i = 0; i < PS_MIN(count, NAMED_INPUTS); i++) {
        char *name = ps_input_public_name(about->inputs->paths[i]);
        page->failed |= !name;
        if (name)
            ps_page_element(page, "li", "%s", name);
        free(name);
    }
    if (count > NAMED_INPUTS)
        ps_page_element(page, "li", "and %d more", count - NAMED_INPUTS);
    ps_bytes_puts(page, "</ul>\n");
}

int ps_report_learning(const ps_online *learner, const ps_learning_about *about, const char *path,
                       ps_error *error)
{
    char journal[PS_PATH_SIZE];
    PS_TRY(ps_path_join(journal, about->folder, PS_JOURNAL_FILE, error));
    PS_SCOPED(ps_bytes) log = {0}, page = {0};
    PS_TRY(ps_journal_read(journal, &log, error));
    const ps_journal_entry *entries = (const void *)log.data;
    ps_page_begin(&page, "patchstream learning");
    ps_bytes_puts(&page, "<p><b>");
    ps_put_learning_verdict(&page, about->totals);
    ps_bytes_puts(&page, "</b></p>\n");
    put_about(&page, about);
    const int count = (int)(log.size / sizeof *entries);
    if (count)
        put_verdicts(&page, entries, count);
    put_curves(&page, entries, count, about->drift_limit);
    if (ps_replay_count(ps_online_replay(learner)))
        put_samples(&page, ps_online_replay(learner));
    ps_page_element(&page, "h2", "Filters");
    ps_bytes_puts(&page, "<div class=\"row\">");
    const ps_model *model = ps_online_subject(learner);
    PS_TRY(ps_figures_of(model)->filters(&page, model->weights, error));
    ps_bytes_puts(&page, "</div>\n");
    return ps_page_save(&page, path, error);
}
