#include "core/secrets.h"
#include "tests/support/check.h"

TEST(a_url_keeps_only_what_tells_it_from_another)
{
    static const char *const cases[][2] = {
        {"RTSP://me:p@ss@camera:554/a@b", "RTSP://me@camera:554/a@b"},
        {"rtsp://me:p/a?s#s@camera/a", "rtsp://me@camera/a"},
        {"https://token@host/a.mp4", "https://host/a.mp4"},
        {"https://token:@host:8/a.mp4", "https://host:8/a.mp4"},
        {"srt://host:9000?mode=caller&passphrase=a b/c",
         "srt://host:9000?mode=caller&passphrase=*"},
        {"http://[::1]:80/a@b?X-Sig=a=b&Channel=2", "http://[::1]:80/a@b?X-Sig=*&Channel=2"},
        {"http://host/a?channel=1;pwd=x", "http://host/a?channel=*"},
        {"http://host/a?dG9rZW4=&token", "http://host/a?*&*"},
        {"http://host/a#access_token=x", "http://host/a#access_token=*"},
        {"rtsp://camera/user=me&password=x&channel=1", "rtsp://camera/user=*&password=*&channel=1"},
        {"http://host/a;session=x/b.m3u8", "http://host/a;session=*/b.m3u8"},
        {"rtmp://host/live/key?auth=x", "rtmp://host/live/*?auth=*"},
        {"lavfi:movie='http\\://me:x@host/a'", "lavfi:movie='http\\://me@host/a'"},
        {"tcp://*:5000", "tcp://*:5000"},
        {"http://", "http://"},
        {"clips/me:you@home?a=b.mp4", "clips/me:you@home?a=b.mp4"},
    };
    for (int i = 0; i < PS_COUNT(cases); i++) {
        char *url = strdup(cases[i][0]);
        ps_url_hide_secrets(url);
        assert_string_equal(url, cases[i][1]);
        free(url);
    }
}

TEST(a_message_keeps_its_other_words)
{
    ps_error said;
    ps_error_set(&said, "cannot read %s: set a=b, or see '%s'", "ftp://me:x@h/?t=abc", "x://k@h");
    assert_string_equal(said.message, "cannot read ftp://me@h/?t=*: set a=b, or see 'x://h'");
}

TEST_MAIN(CASE(a_url_keeps_only_what_tells_it_from_another), CASE(a_message_keeps_its_other_words))
