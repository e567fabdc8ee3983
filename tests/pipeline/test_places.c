/* index and locate. */
#include <signal.h>
#include <sqlite3.h>
#include <unistd.h>

#include "api/index.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

#define QUICK " --keypoints 200" UNDOUBLED

enum { SCENE = 420, WIDTH = 240, HEIGHT = 180 };

static ps_image view_of(int scene, float turn, int width, int height)
{
    static ps_image scenes[4];
    if (!scenes[scene].pixels)
        scenes[scene] = dead_leaves(SCENE, SCENE, 1 + (uint64_t)scene);
    const view v = {{SCENE / 2.f + 40 * turn, SCENE / 2.f},
                    {(float)width / 2, (float)height / 2},
                    1 + turn / 4,
                    turn};
    return render(&scenes[scene], &v, width, height);
}

static void save_view(const char *path, int scene, float turn)
{
    const ps_image picture = view_of(scene, turn, WIDTH, HEIGHT);
    save_pgm(path, &picture);
}

/* The first column of the first row, or -1. */
static int64_t ask(const char *path, const char *statement)
{
    sqlite3 *database;
    sqlite3_stmt *query = NULL;
    CHECK(!sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL) &&
          !sqlite3_busy_timeout(database, 60000) &&
          !sqlite3_prepare_v2(database, statement, -1, &query, NULL));
    const int64_t value = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    CHECK(!sqlite3_finalize(query) && !sqlite3_close(database));
    return value;
}

static void copy_file(const char *from, const char *to)
{
    size_t size;
    const char *contents = read_file(from, &size);
    write_file(to, contents, size);
}

/* Of `locate --json` in out.txt: the query has one verified answer, its first; or with NULL, none.
 */
static void expect_answer(size_t query, const char *wanted)
{
    json_t *all = json_load_file("out.txt", JSON_REJECT_DUPLICATES, NULL);
    const json_t *places = field(json_object_get(all, "results"), query, "places");
    CHECK(json_is_array(places) && (!wanted || json_array_size(places)));
    for (size_t k = 0; k < json_array_size(places); k++) {
        const char *source;
        int frame, matches, verified;
        CHECK(!json_unpack(json_array_get(places, k), "{sssisisb}", "source", &source,
                           "source_frame", &frame, "matches", &matches, "verified", &verified));
        assert_int_equal(verified, wanted && !k);
        if (verified)
            assert_string_equal(source, wanted);
    }
    json_decref(all);
}

TEST(an_index_grows_and_finds_other_views)
{
    save_view("a.pgm", 0, 0);
    save_view("b'\"?.pgm", 1, 0);
    for (int scene = 0; scene < 3; scene++)
        save_view(text("q%d.pgm", scene), scene, 0.5f);
    expect_status(0, "patchstream index a.pgm --model fast --out :memory:" QUICK);
    expect_status(0, "patchstream index ./a.pgm b*.pgm --out :memory:" QUICK);
    CHECK(strstr(read_file("err.txt", NULL), "1 added, 1 already there, 0 replaced"));
    CHECK(ask("./:memory:", "SELECT count(*) FROM sources WHERE name = 'b''\"?.pgm'") == 1);
    expect_status(0, "patchstream locate q?.pgm --index :memory: --json" QUICK);
    expect_answer(0, "a.pgm");
    expect_answer(1, "b'\"?.pgm");
    expect_answer(2, NULL);

    save_view("a.pgm", 2, 0);
    expect_status(0, "patchstream index a.pgm --model fast --out :memory:" QUICK);
    CHECK(strstr(read_file("err.txt", NULL), "1 added, 0 already there, 1 replaced"));
    expect_status(0, "patchstream locate q?.pgm --index :memory: --json" QUICK);
    expect_answer(0, NULL);
    expect_answer(2, "a.pgm");
    expect_status(0, "patchstream locate q1.pgm --index :memory: --top 1" QUICK);
    const char *table = read_file("out.txt", NULL);
    CHECK(strstr(table, "\n  yes ") && !strstr(table, "\n  no "));
    expect_refusal(1, "other weights than those of default",
                   "patchstream locate q0.pgm --index :memory: --model default");
    expect_refusal(1, "other weights than those of sift",
                   "patchstream index q0.pgm --out :memory: --model sift");
}

TEST(other_files_are_left_alone)
{
    save_view("a.pgm", 0, 0);
    write_file("other.db", "", 0);
    ask("other.db", "CREATE TABLE frames (id)");
    copy_file("other.db", "before.db");
    expect_refusal(1, "other.db is not an index", "patchstream index a.pgm --out other.db");
    CHECK(same_contents("other.db", "before.db"));
    expect_refusal(2, "is an input", "patchstream index a.pgm --out ./a.pgm");
    expect_refusal(1, "missing.pgm", "patchstream index a.pgm missing.pgm --out new");
    expect_refusal(1, "cannot read new", "patchstream locate a.pgm --index new");
    CHECK(!ps_file_exists("new"));
    expect_refusal(2, "needs --out", "patchstream index a.pgm");
    expect_refusal(2, "at most 1000", "patchstream locate a.pgm --index new --top 1001");
}

/* Returns the matches of the first answer, or 0 if it is not verified, or a failure. */
static int locate_in(const char *path, const ps_image *query, const char *source)
{
    ps_index *index;
    const ps_answer *answers;
    PS_TRY(ps_index_open(
        &index, path,
        config_with("describer.model=", "detector.keypoints=200", "detector.double_below=0", NULL),
        false, &problem));
    int result = ps_index_locate(index, query, NULL, 1, &answers, &problem);
    if (result > 0)
        result = answers->verified && !strcmp(ps_path_name(answers->source), source)
                     ? answers->matches
                     : 0;
    ps_index_close(index);
    return result;
}

/* It holds scenes 0 and 1, described by a small model that is shipped nowhere else. */
TEST(the_first_version_of_the_format_still_opens)
{
    copy_file(source_path("tests/data/index-1"), "old");
    const ps_image query = view_of(1, 0.1f, WIDTH, HEIGHT);
    AT_LEAST(locate_in("old", &query, "b.pgm"), 20);
    save_view("c.pgm", 2, 0);
    expect_status(0, "patchstream index c.pgm --out old" QUICK);
    AT_LEAST(locate_in("old", &query, "b.pgm"), 20);
    CHECK(ask("old", "PRAGMA user_version") == 2);
    AT_LEAST(locate_in(source_path("tests/data/index-2"), &query, "b.pgm"), 20);
}

static void expect_totals(const char *arguments, const char *totals)
{
    expect_status(0, text("patchstream index --model fast --out i" QUICK "%s", arguments));
    if (!strstr(read_file("err.txt", NULL), totals))
        fail_at(__FILE__, __LINE__, "%s: %s", arguments, read_file("err.txt", NULL));
}

TEST(other_settings_replace_the_frames_that_they_change)
{
    static const char *const changes[] = {"--keypoints 50", "--mask left.pgm", "--mask right.pgm",
                                          "--set detector.peak_threshold=0.05", ""};
    save_view("a.pgm", 0, 0);
    save_pgm("left.pgm", &(ps_image){(const uint8_t[]){255, 0}, 2, 1, 2});
    save_pgm("right.pgm", &(ps_image){(const uint8_t[]){0, 255}, 2, 1, 2});
    expect_totals("a.pgm", "1 added");
    for (int i = 0; i < PS_COUNT(changes); i++) {
        expect_totals(text("a.pgm %s", changes[i]), "1 added, 0 already there, 1 replaced");
        expect_totals(text("a.pgm %s", changes[i]), "0 added, 1 already there");
    }
    expect_totals("a.pgm --set detector.mask_margin=9", "0 added, 1 already there");
    ask("i", "UPDATE frames SET settings = NULL"); /* as after version 1 */
    expect_totals("a.pgm", "0 added, 1 already there");
    ask("i", "UPDATE frames SET settings = NULL");
    expect_totals("a.pgm --keypoints 50", "1 replaced");
    expect_totals("lavfi:testsrc=s=96x64 --frames 2", "2 added");
    expect_totals("lavfi:testsrc=s=96x64 --frames 2 --keypoints 3", "2 replaced");
    CHECK(ask("i", "SELECT count(*) FROM places") == 3);
}

static void save_frames(int count)
{
    expect_status(
        0, text("ffmpeg -y -f lavfi -i testsrc=s=96x64 -frames:v %d -pix_fmt gray c.y4m", count));
}

TEST(frames_go_with_the_end_of_their_file_and_not_otherwise)
{
    save_frames(9);
    expect_totals("c.y4m", "9 added");
    expect_totals("c.y4m --frames 2", " 0 removed");
    expect_totals("c.y4m --every 5", " 0 removed");
    save_frames(7);
    expect_totals("c.y4m --every 5", " 2 removed");
    save_frames(3);
    expect_totals("c.y4m", "3 already there, 0 replaced, 4 removed");
    CHECK(ask("i", "SELECT count(*) FROM places") == 3);
    expect_status(0, "patchstream locate c.y4m --index i --top 9" QUICK);
}

TEST(damage_is_reported)
{
    static const char *const cases[][2] = {
        {"PRAGMA user_version = 3", "needs a newer patchstream"},
        {"DROP TABLE postings", "is damaged"},
        {"DELETE FROM model", "damaged in its model"},
        {"UPDATE model SET weights = substr(weights, 1, 900)", "the model in bad"},
        {"UPDATE model SET weights = NULL, kind = 'default'", "has no weights"},
        {"UPDATE state SET next_id = 1e15", "damaged in its state"},
        {"UPDATE vocabulary SET centres = zeroblob(length(centres))", "damaged in its vocabulary"},
        {"UPDATE postings SET signatures = x'00'", "damaged in its postings"},
        {"UPDATE places SET checksum = 1", "damaged in its places"},
        {"UPDATE places SET data = x'', checksum = 0", "damaged in its places"},
        {"DELETE FROM places", "damaged in its places"},
        {"DELETE FROM sources", "damaged in its frames"}};
    const ps_image query = view_of(1, 0.1f, WIDTH, HEIGHT);
    for (int i = 0; i < PS_COUNT(cases); i++) {
        copy_file(source_path("tests/data/index-1"), "bad");
        ask("bad", cases[i][0]);
        FAILS(locate_in("bad", &query, ""), cases[i][1]);
    }
    CHECK(!truncate("bad", 9000));
    FAILS(locate_in("bad", &query, ""), "is damaged");
}

/* A strip of another scene `raised` above the bottom, and if it is not raised a square of that
 * scene in the top right corner. Scene -1 is blank. */
static ps_image captioned(int scene, int width, int height, int raised)
{
    const ps_image picture = view_of(PS_MAX(scene, 0), 0, width, height),
                   overlay = view_of(3, 0, SCENE, SCENE);
    uint8_t *pixels = (uint8_t *)picture.pixels;
    if (scene < 0)
        memset(pixels, 0, picture.stride * height);
    for (int y = 0; y < 56; y++) {
        memcpy(pixels + (height - raised - 56 + y) * picture.stride,
               overlay.pixels + y * overlay.stride, 300);
        if (!raised)
            memcpy(pixels + y * picture.stride + width - 80,
                   overlay.pixels + (200 + y) * overlay.stride, 80);
    }
    return picture;
}

TEST(a_caption_verifies_nothing)
{
    ps_index *index;
    OK(ps_index_open(&index, "i",
                     config_with("describer.model=fast", "detector.keypoints=800", NULL), true,
                     &problem));
    for (int scene = -1; scene < 1; scene++) {
        const ps_image picture = captioned(scene, 360, 300, 0);
        OK(ps_index_add(index, (ps_frame_origin){"a", "a", .number = scene + 1}, &picture, NULL,
                        &problem));
    }
    const ps_image whole = captioned(0, 360, 300, 0), part = {whole.pixels, 150, 130, whole.stride},
                   queries[] = {whole, part, captioned(1, 360, 300, 0), captioned(2, 400, 340, 0),
                                captioned(2, 360, 300, 104)};
    for (int i = 0; i < PS_COUNT(queries); i++) {
        const ps_answer *answers;
        CHECK(ps_index_locate(index, &queries[i], NULL, 2, &answers, &problem) == 2);
        assert_int_equal(answers[0].verified + answers[1].verified, i < 2);
    }
    ps_index_close(index);
}

TEST(frames_are_found_in_every_segment)
{
    enum { FRAMES = 4200, POINTS = 6, LENGTH = 16 };
    ps_index_file *file;
    ps_bytes storage = {0};
    ps_place *place;
    const float *descriptors = random_floats(FRAMES * POINTS * LENGTH, 1, &(ps_random){1});
    OK(ps_index_file_open(&file, "i", &(ps_index_model){.kind = "raw"}, PS_ISA_AUTO, 1, &problem));
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < FRAMES; i += pass ? 19 : 1) {
            const ps_features features = {POINTS, .descriptors = descriptors + i * POINTS * LENGTH};
            OK(ps_place_pack(&place, &storage, &features,
                             (ps_descriptor_type){PS_METRIC_L2, LENGTH}, (ps_place_extent){9, 9, 1},
                             &problem));
            ps_ranked best;
            if (pass)
                CHECK(ps_index_file_rank(file, place, &best, 1, &problem) == 1 && best.place == i);
            else
                OK(ps_index_file_add(file, &(ps_frame_origin){"a", "a", .number = i}, place,
                                     &problem));
            if (i % 830 == 0)
                OK(ps_index_file_commit(file, &problem));
        }
    ps_index_file_close(file);
    ps_bytes_free(&storage);
}

TEST(a_kill_loses_nothing_that_was_committed)
{
#define ENDLESS                                                                                    \
    "patchstream index 'lavfi:testsrc=s=96x64' --model fast --keypoints 20 --out i" UNDOUBLED
    expect_status(0, ENDLESS "--frames 3");
    const pid_t pid = start(ENDLESS);
    int64_t seen;
    while ((seen = ask("i", "SELECT count(*) FROM frames")) == 3 || !ps_file_exists("i-journal")) {
        CHECK(!kill(pid, 0) && !strstr(read_file("err.txt", NULL), "patchstream:"));
        usleep(5000);
    }
    CHECK(!kill(-pid, SIGKILL) && finish(pid) == 128 + SIGKILL);
    expect_status(0, "patchstream locate 'lavfi:testsrc=s=96x64' --frames 1 --index i");
    const int64_t kept = ask("i", "SELECT count(*) FROM frames");
    CHECK(kept >= seen &&
          ask("i", "SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
    expect_status(0, text(ENDLESS "--frames %d", (int)kept + 5));
    CHECK(ask("i", "SELECT count(*) FROM frames") == kept + 5 &&
          ask("i", "SELECT count(*) FROM places") == kept + 5);
}

TEST_MAIN(CASE(an_index_grows_and_finds_other_views), CASE(other_files_are_left_alone),
          CASE(the_first_version_of_the_format_still_opens), CASE(damage_is_reported),
          CASE(other_settings_replace_the_frames_that_they_change),
          CASE(frames_go_with_the_end_of_their_file_and_not_otherwise),
          CASE(a_caption_verifies_nothing), CASE(frames_are_found_in_every_segment),
          CASE(a_kill_loses_nothing_that_was_committed))
