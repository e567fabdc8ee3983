#include "media/canvas.h"
#include "tests/support/check.h"

enum { SIDE = 64 };

static const ps_ink red = {{255, 0, 0}, 1};

/* The sum of one channel, in full pixels, and where it is centred. */
static double ink_on(ps_canvas *canvas, int channel, ps_point *centre)
{
    ps_image rgb;
    OK(ps_canvas_finish(canvas, &rgb, &problem));
    double sum = 0, x_sum = 0, y_sum = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const double ink = rgb.pixels[y * rgb.stride + 3 * x + channel] / 255.;
            sum += ink;
            x_sum += x * ink;
            y_sum += y * ink;
        }
    *centre = (ps_point){(float)(x_sum / sum), (float)(y_sum / sum)};
    OK(ps_canvas_start(&canvas, SIDE, SIDE, &problem));
    return sum;
}

TEST(marks_are_where_they_are_put_and_far_ones_are_clipped)
{
    ps_canvas *canvas = NULL;
    ps_point at;
    OK(ps_canvas_start(&canvas, SIDE, SIDE, &problem));
    ps_draw_ring(canvas, (ps_point){20.25f, 30.75f}, 6, 2, red);
    ps_draw_ring(canvas, (ps_point){16777236.f, NAN}, 6, 2, red);
    NEAR(ink_on(canvas, 0, &at), 2 * M_PI * 6 * 2, 3);
    NEAR(hypot(at.x - 20.25, at.y - 30.75), 0, 0.1);
    ps_draw_line(canvas, (ps_point[]){{-1e30f, 10}, {1e30f, 10}}, 2, 1, red);
    NEAR(ink_on(canvas, 0, &at), SIDE, 1);
    NEAR(at.y, 10, 0.1);
    FAILS(ps_canvas_start(&canvas, 2 * PS_MAX_SIDE, 1, &problem), "65536x1");
    ps_canvas_destroy(canvas);
}

TEST(a_label_shows_any_text_and_stays_in_the_picture)
{
    const char *texts[] = {"a", "é%s<", "\xff\xfe"};
    ps_canvas *canvas = NULL;
    ps_point at;
    OK(ps_canvas_start(&canvas, SIDE, SIDE, &problem));
    for (int i = 0; i < PS_COUNT(texts); i++) {
        ps_draw_label(canvas, (ps_point){900, -900}, 16, texts[i], red);
        AT_LEAST(ink_on(canvas, 1, &at), 10);
        CHECK(at.x > SIDE / 2.f && at.y < 16);
    }
    ps_canvas_destroy(canvas);
}

TEST_MAIN(CASE(marks_are_where_they_are_put_and_far_ones_are_clipped),
          CASE(a_label_shows_any_text_and_stays_in_the_picture))
