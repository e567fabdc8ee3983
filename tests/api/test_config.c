#include "core/assets.h"
#include "core/random.h"
#include "tests/support/check.h"

static int parse(ps_config *config, const char *contents)
{
    return ps_settings_parse(ps_config_settings(config), contents, strlen(contents), "my.ini",
                             &problem);
}

static const char *written(ps_config *config)
{
    ps_bytes bytes = {0};
    ps_settings_write(ps_config_settings(config), &bytes);
    const char *copy = text("%s", (const char *)bytes.data);
    ps_bytes_free(&bytes);
    return copy;
}

TEST(files_read_alike_however_they_were_saved)
{
    const char *wanted = written(
        config_with("detector.keypoints=250", "detector.backend=vlfeat", "augment.flips=no", NULL));
    const char *forms[] = {
        "[detector]\nkeypoints = 250\nbackend = vlfeat\n[augment]\nflips = no\n",
        "\xef\xbb\xbf[detector]\r\nkeypoints=250\r\n\r\nbackend=vlfeat\r\n[augment]\r\nflips=off",
        "[Detector]\r  KEYPOINTS=250 # a\r\tBackend=VLFeat ; b\r[ augment ]\rflips=FALSE",
        "detector.keypoints:\u00a0250\ndetector.backend = \"vlfeat\"\naugment.flips = 0\n",
        text("#%0500d\n[detector]\nkeypoints = 250\nbackend = vlfeat\n[augment]\nflips = no\n", 0),
    };
    for (int i = 0; i < PS_COUNT(forms); i++) {
        ps_config *config = config_with(NULL);
        OK(parse(config, forms[i]));
        assert_string_equal(written(config), wanted);
    }
}

TEST(mistakes_get_their_line)
{
    ps_config *config = config_with(NULL);
    FAILS(
        parse(config, "[detector]\r\n\r\nkeypionts = 5\r\n"),
        "my.ini:3: unknown config key 'detector.keypionts' (the nearest is 'detector.keypoints')");
    FAILS(parse(config, "[detector]\nkeypoints = 0\n"), "my.ini:2: detector.keypoints must be");
    FAILS(parse(config, "[matcher]\nratio = 0,8\n"), "not '0,8'");
    FAILS(parse(config, "[matcher]\nratio = nan\n"), "not 'nan'");
    FAILS(parse(config, "[cpu]\nisa = avx\n"), "one of c|neon");
    FAILS(parse(config, "[cpu]\nwords\nisa = x\n"), "my.ini:2: expected");
    FAILS(parse(config, text("[source]\nmask = %03000d\n", 0)),
          "my.ini:2: source.mask is longer than");
    FAILS(ps_settings_parse(ps_config_settings(config), "\xff\xfe[\0c\0", 6, "my.ini", &problem),
          "UTF-16");
    FAILS(ps_settings_load(ps_config_settings(config), "nothing", &problem),
          "no config file or preset");
    FAILS(ps_settings_load(ps_config_settings(config), "/dev/zero", &problem),
          "larger than the limit");
}

TEST(a_file_replaces_a_list_and_its_lines_add_to_it)
{
    ps_config *config = config_with(NULL);
    OK(parse(config, "[network]\nlayers = conv 4 size=3, relu\nlayers = dense 8\n"));
    assert_string_equal(config->network.layers, "conv 4 size=3, relu, dense 8");
    OK(parse(config, "[variational]\nencoder = dense 4\ndecoder = dense 5\nencoder = relu\n"));
    assert_string_equal(config->variational.encoder, "dense 4, relu");
    assert_string_equal(config->variational.decoder, "dense 5");
}

TEST(every_preset_loads_and_survives_being_written_out)
{
    CHECK(ps_presets[0].name);
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        ps_config *config = config_with(NULL), *again = config_with("matcher.ratio=0.1", NULL);
        CHECK(ps_asset_find(ps_presets, preset->name) == preset); /* no two share a name */
        OK(ps_settings_load(ps_config_settings(config), preset->name, &problem));
        OK(parse(again, written(config)));
        assert_string_equal(written(again), written(config));
    }
}

TEST(a_file_does_not_take_the_place_of_a_preset)
{
    ps_config *config = config_with(NULL);
    write_text("redetect", "detector.keypoints = 7\n");
    OK(ps_settings_load(ps_config_settings(config), "redetect", &problem));
    CHECK(!config->tracker.align && config->detector.keypoints != 7);
    OK(ps_settings_load(ps_config_settings(config), "./redetect", &problem));
    assert_int_equal(config->detector.keypoints, 7);
}

TEST(quotes_keep_blanks_and_comment_signs)
{
    const char *const forms[][2] = {
        {"\"a  b #1.png\"", "a  b #1.png"},   {"'a ;b' # it's \"so\"", "a ;b"},
        {"\"C:\\x41\\new\"", "C:\\x41\\new"}, {"$'a\\x0ab'", "a\nb"},
        {"it's  a#1 # note", "it's a#1"},     {"# note", ""}};
    for (int i = 0; i < PS_COUNT(forms); i++) {
        ps_config *config = config_with("source.mask=old", NULL);
        OK(parse(config, text("[source]\nmask = %s\n", forms[i][0])));
        assert_string_equal(config->source.mask, forms[i][1]);
    }
}

TEST(whatever_is_written_reads_back_the_same)
{
    static const char *const pieces[] = {"a",  " ",  ", ", ",", "#",  ";",    "\"",     "'",    "$",
                                         "\\", "\n", "\r", "=", "\t", "\xe9", "\u00a0", "\\x41"};
    ps_random random = {1};
    ps_config *config = config_with(NULL), *again = config_with(NULL);
    for (int trial = 0; trial < 400; trial++) {
        const char *value = trial ? "" : text("%02045d", 0);
        for (int left = trial ? ps_random_below(&random, 7) : 0; left; left--)
            value = text("%s%s", value, pieces[ps_random_below(&random, PS_COUNT(pieces))]);
        OK(ps_settings_set(ps_config_settings(config), "source.mask", value, &problem));
        OK(ps_settings_set(ps_config_settings(config), "network.layers", value, &problem));
        config->source.timeout = trial ? 1 + (float)ps_random_below(&random, 1 << 24) / 977 : 0.05f;
        OK(parse(again, written(config)));
        assert_string_equal(again->source.mask, value);
        assert_string_equal(again->network.layers, value);
        CHECK(again->source.timeout == config->source.timeout);
    }
}

TEST_MAIN(CASE(quotes_keep_blanks_and_comment_signs), CASE(whatever_is_written_reads_back_the_same),
          CASE(files_read_alike_however_they_were_saved), CASE(mistakes_get_their_line),
          CASE(a_file_does_not_take_the_place_of_a_preset),
          CASE(a_file_replaces_a_list_and_its_lines_add_to_it),
          CASE(every_preset_loads_and_survives_being_written_out))
