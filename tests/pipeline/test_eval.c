#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

enum { PATCHES = 300, PAIRS = 400 };

TEST(the_baselines_have_their_known_figures)
{
    const struct {
        const char *scene;
        double raw, raw_rank1, sift;
    } known[] = {{"planar", 32.98, 29.9, 10.00},
                 {"facade", 44.40, 20.6, 17.98},
                 {"liberty-sheet", 89.47, 28.3, 29.64}};
    for (int i = 0; i < PS_COUNT(known); i++) {
        expect_status(0, text("patchstream eval '%s' --model raw --model sift --json",
                              real_data(text("scenes/%s", known[i].scene))));
        NEAR(eval_figure(0, "fpr95"), known[i].raw, 0.1);
        NEAR(eval_figure(0, "rank1"), known[i].raw_rank1, 0.1);
        BETWEEN(eval_figure(1, "fpr95"), 1, known[i].sift + 1);
    }
}

TEST(a_scene_reads_alike_however_it_was_saved)
{
    save_scene("plain", PATCHES, PAIRS, 1);
    expect_status(0, "patchstream eval plain --model raw --json");
    const double fpr95 = eval_figure(0, "fpr95"), area = eval_figure(0, "roc_area");
    BETWEEN(fpr95, 1, 90);
    const char *changes[] = {
        "sed -i '1s/^/\\xef\\xbb\\xbf/; s/ /\\t/g; s/$/\\r\\n/' *.txt",
        "for f in *; do mv $f $(echo $f | tr a-z A-Z); done",
        "for f in *.bmp; do ffmpeg -v error -i $f ${f%.bmp}.png && rm $f; done",
        "for f in *.bmp; do ffmpeg -v error -i $f -pix_fmt bgr24 new.bmp && mv new.bmp $f; done",
        "mkdir .in && mv * .in && mv .in nested && mkdir __MACOSX",
        "head -n 10 m50_400_400_0.txt >m50_10_10_0.txt",
        "cp m50* m50_100000_100000_0.txt && yes '0 0 0 1 0 0 0' | head -n 900 >m50_900_900_0.txt",
    };
    for (int i = 0; i < PS_COUNT(changes); i++) {
        expect_status(0, text("rm -rf other && cp -r plain other && (cd other && %s) && "
                              "patchstream eval other --model raw --json",
                              changes[i]));
        CHECK(eval_figure(0, "fpr95") == fpr95 && eval_figure(0, "roc_area") == area &&
              eval_figure(0, "pairs") == PAIRS);
    }
    expect_status(0, "patchstream eval other --pairs m50_400_400_0.txt --check");
    assert_string_equal(read_file("out.txt", NULL),
                        "other: 300 patches, 150 points, 400 pairs, 200 matching\n");
}

TEST(a_broken_scene_is_refused_with_file_and_line)
{
    save_scene("plain", PATCHES, PAIRS, 1);
    const char *cases[][2] = {
        {"rm patches0001.bmp", "info.txt:257: this patch is on patches0001.bmp, which is missing"},
        {"truncate -s 500000 patches0001.bmp",
         "info.txt:257: this patch's sheet: other/patches0001.bmp"},
        {"ffmpeg -v error -y -i ../plain/patches0000.bmp -vf crop=1024:512 patches0000.bmp",
         "is 1024x512"},
        {"sed -i '3s/.*/0 0 0 300 150 0 0/' m50*",
         "m50_400_400_0.txt:3: patch 300 is out of range"},
        {"sed -i '4s/.*/0 0 0 2 0 0 0/' m50*",
         "m50_400_400_0.txt:4: patch 2 is of point 0 here, and of point 1"},
        {"sed -i '5s/.*/0 0 0/' m50*", ":5: expected at least 5"},
        {"sed -i '6s/.*/2.5 0/' info.txt", "info.txt:6: '2.5' is not a whole number"},
        {"sed -i '2~2d' m50*", "both matching and non-matching"},
        {"rm m50*", "no list of pairs"},
        {"rm info.txt", "no info.txt"},
    };
    for (int i = 0; i < PS_COUNT(cases); i++)
        expect_refusal(
            1, cases[i][1],
            text("rm -rf other && cp -r plain other && (cd other && %s) && patchstream eval other",
                 cases[i][0]));
    expect_refusal(2, "is an input", "patchstream eval plain --report plain/info.txt");
    expect_refusal(2, "no negative values", "patchstream eval plain --distance js");
}

static void save_npy(const char *type, const char *order, int rows, int columns, const void *values,
                     size_t size)
{
    ps_bytes file = {0};
    ps_bytes_append(&file, "\x93NUMPY\1\0\x76\0", 10);
    ps_bytes_printf(&file, "%-117s\n",
                    text("{'shape': (%d, %d), 'descr': '%s', 'fortran_order': %s, }", rows, columns,
                         type, order));
    ps_bytes_append(&file, values, size);
    write_file("d.npy", file.data, file.size);
    ps_bytes_free(&file);
}

TEST(outside_descriptors_are_scored_in_any_numeric_form)
{
    save_scene("scene", PATCHES, PAIRS, 1);
    const char *command = "patchstream eval scene --descriptors d.npy --json";
    float floats[PATCHES][2] = {0};
    save_npy("<f4", "False", PATCHES, 2, floats, sizeof floats);
    expect_status(0, command);
    CHECK(eval_figure(0, "fpr95") == 100 && eval_figure(0, "rank1") == 0 &&
          eval_figure(0, "roc_area") == 50);
    floats[77][1] = NAN;
    save_npy("<f4", "False", PATCHES, 2, floats, sizeof floats);
    expect_refusal(1, "row 77 holds NaN", command);
    save_npy("<f4", "False", PATCHES - 1, 2, floats, sizeof floats);
    expect_refusal(1, "has 299 rows", command);
    save_npy("<f4", "False", PATCHES, 2, floats, 100);
    expect_refusal(1, "shorter than", command);
    save_npy("|O8", "False", PATCHES, 2, floats, sizeof floats);
    expect_refusal(1, "not floats", command);

    /* Each point has its own direction, and its two patches very different lengths. */
    double columns[2][PATCHES];
    uint8_t codes[PATCHES];
    uint16_t halves[PATCHES];
    for (int patch = 0; patch < PATCHES; patch++) {
        const int point = patch / 2;
        columns[0][patch] = (patch % 2 ? 9 : 1) * cos(point / 100.0);
        columns[1][patch] = (patch % 2 ? 9 : 1) * sin(point / 100.0);
        codes[patch] = (uint8_t)point;
        halves[patch] = (uint16_t)(100 * point);
    }
    save_npy("<f8", "True", PATCHES, 2, columns, sizeof columns);
    expect_status(0, command);
    CHECK(eval_figure(0, "rank1") == 0);
    const char *options[] = {"--normalise l2", "--normalise l1 --distance l1", "--distance js"};
    for (int i = 0; i < PS_COUNT(options); i++) {
        expect_status(0, text("%s %s", command, options[i]));
        CHECK(eval_figure(0, "fpr95") == 0 && eval_figure(0, "rank1") == 100);
    }
    save_npy("|u1", "False", PATCHES, 1, codes, sizeof codes);
    expect_status(0, text("%s --distance hamming", command));
    CHECK(eval_figure(0, "fpr95") == 0 && eval_figure(0, "rank1") == 100);
    save_npy("<f2", "False", PATCHES, 1, halves, sizeof halves);
    expect_status(0, command);
    CHECK(eval_figure(0, "fpr95") == 0 && eval_figure(0, "rank1") == 100);
}

TEST(the_report_stands_alone_and_keeps_names_as_text)
{
    save_scene("<i>&scene", PATCHES, PAIRS, 1);
    expect_status(
        0, "patchstream eval '<i>&scene' --model default --model sift --model rbm --report r.html");
    CHECK(strstr(read_file("out.txt", NULL), "FPR95"));
    const char *page = read_file("r.html", NULL);
    const char *parts[] = {"&#60;i&#62;&#38;scene", "ROC curves", "worst false matches",
                           "worst misses",          "Filters",    "After layer 2",
                           "Filter pairs",          "Analogies",  "base64,iVBOR"};
    for (int i = 0; i < PS_COUNT(parts); i++)
        CHECK(strstr(page, parts[i]));
    CHECK(strstr(page, "is better than") || strstr(page, "overlap"));
    CHECK(!strstr(page, "<i>") && !strstr(page, "http:") && !strstr(page, "nan,"));
}

TEST(hpatches_strips_become_rows_of_csv)
{
    OK(ps_folder_make("strips/v_wall", &problem));
    const ps_image strip = dead_leaves(65, 65 * 600, 1); /* taller than any frame may be */
    save_pgm("strip.pgm", &strip);
    expect_status(0,
                  "ffmpeg -v error -i strip.pgm strips/v_wall/ref.png && cp strips/v_wall/ref.png "
                  "strips/v_wall/E1.PNG && patchstream eval strips --hpatches out");
    CHECK(same_contents("out/default/v_wall/ref.csv", "out/default/v_wall/e1.csv"));
    char *next = read_file("out/default/v_wall/ref.csv", NULL);
    for (int row = 0; row < 600; row++) {
        double square = 0;
        for (int k = 0; k < 128; k++) {
            square += pow(strtod(next, &next), 2);
            CHECK(*next++ == (k < 127 ? ',' : '\n'));
        }
        NEAR(square, 1, 1e-4);
    }
    CHECK(!*next);
    expect_refusal(1, "not a strip",
                   "ffmpeg -v error -i strip.pgm -vf crop=64:128 strips/v_wall/h1.png && "
                   "patchstream eval strips/v_wall --hpatches out");
}

TEST(models_are_compared_on_a_clip_by_their_matches)
{
    save_clip("<b>.y4m", 45, 1);
    const char *command =
        "patchstream eval '<b>.y4m' --keypoints 150 --set eval.max_gap=20" UNDOUBLED;
    expect_status(
        0, "patchstream learn '<b>.y4m' --frames 12 --from random --steps 1 --out poor --set "
           "'network.layers=avgpool 8, dense 2' --set rbm_training.share=0" EVERY_PAIR);
    expect_status(0, text("%s --model default --model poor/convnet.safetensors --model default "
                          "--json --report r.html",
                          command));
    const double correct = eval_figure(0, "correct");
    CHECK(eval_figure(0, "pairs") == 2 && eval_figure(0, "gap") == 20);
    BETWEEN(correct, 0.8 * eval_figure(0, "matches"), eval_figure(0, "matches") - 0.5);
    NEAR(eval_figure(1, "difference"), eval_figure(1, "correct") - correct, 1e-3);
    CHECK(eval_figure(2, "correct") == correct);
    const char *page = read_file("r.html", NULL);
    CHECK(strstr(page, "fewer correct matches") && strstr(page, "no clear difference") &&
          strstr(page, "&#60;b&#62;.y4m"));
    CHECK(strstr(page, "default, between frames 0 and 20") &&
          strstr(page, "<image id=\"clip0-1\"") &&
          strstr(page, "default and default tie for best"));

    expect_status(0, text("cp '<b>.y4m' second.y4m && %s second.y4m --start 4 --every 2 --frames 5 "
                          "--json --report r.html",
                          command));
    CHECK(eval_figure(0, "gap") == 4 && eval_figure(1, "gap") == 4);
    CHECK(strstr(read_file("r.html", NULL), "between frames 4 and 12"));

    expect_refusal(1, "no two of its frames", text("%s --frames 1", command));
    expect_refusal(2, "for scenes", text("%s --check", command));
    expect_refusal(2, "scored apart", text("%s .", command));
    expect_refusal(2, "overwritten", text("%s --report '<b>.y4m'", command));
    expect_refusal(2, "give --frames", "patchstream eval lavfi:testsrc");
}

TEST_MAIN(CASE(models_are_compared_on_a_clip_by_their_matches),
          CASE(the_baselines_have_their_known_figures),
          CASE(a_scene_reads_alike_however_it_was_saved),
          CASE(a_broken_scene_is_refused_with_file_and_line),
          CASE(outside_descriptors_are_scored_in_any_numeric_form),
          CASE(the_report_stands_alone_and_keeps_names_as_text),
          CASE(hpatches_strips_become_rows_of_csv))
