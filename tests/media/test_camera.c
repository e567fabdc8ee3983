/* A V4L2 driver is mocked by standing in for ioctl. It has one mode, which it gives whatever it is
 * asked for, and its one buffer is a plain file. */
#include <errno.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "media/reader.h"
#include "tests/support/check.h"

enum { WIDTH = 64, HEIGHT = 48, AREA = WIDTH * HEIGHT, BUFFERS = 4 };

static int drive(unsigned request, void *argument)
{
    switch (request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities =
            V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        ((struct v4l2_format *)argument)->fmt.pix =
            (struct v4l2_pix_format){.width = WIDTH, HEIGHT, V4L2_PIX_FMT_GREY, V4L2_FIELD_NONE};
        return 0;
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture = (struct v4l2_captureparm){
            .capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = {1001, 30000}};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
    case VIDIOC_DQBUF:
        ((struct v4l2_buffer *)argument)->length = AREA;
        ((struct v4l2_buffer *)argument)->bytesused = AREA;
        return 0;
    case VIDIOC_G_STD:
        errno = ENODATA;
        return -1;
    default:
        return 0;
    }
}

int ioctl(int file, unsigned long request, ...) /* NOLINT(readability-inconsistent-*) */
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return _IOC_TYPE(request) == 'V' ? drive((unsigned)request, argument)
                                     : (int)syscall(SYS_ioctl, file, request, argument);
}

static int first_frame(const char *size, const char *rate)
{
    write_file("camera", scratch(AREA, 1), AREA);
    const ps_config *config = config_with(size, rate, NULL);
    ps_reader *reader;
    PS_TRY(
        ps_reader_open(&reader, "v4l2:camera", &(ps_reading){.config = &config->source}, &problem));
    const int status = ps_reader_next(reader, &problem);
    ps_reader_close(reader);
    return status;
}

TEST(a_mode_that_the_driver_has_is_read)
{
    assert_int_equal(first_frame(NULL, NULL), 1);
    assert_int_equal(first_frame("source.size=64x48", "source.rate=30"), 1);
}

TEST(a_mode_that_the_driver_replaces_is_refused)
{
    FAILS(first_frame("source.size=hd720", NULL), "--size 1280x720; its driver offers 64x48");
    FAILS(first_frame("source.size=64x50", NULL), "offers 64x48");
    FAILS(first_frame("source.rate=60", NULL), "--rate 60 at 64x48; its driver offers 29.97");
}

TEST_MAIN(CASE(a_mode_that_the_driver_has_is_read),
          CASE(a_mode_that_the_driver_replaces_is_refused))
