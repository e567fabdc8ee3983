#include "tests/support/check.h"
#include "transport/socket.h"
#include "transport/window.h"
#include "transport/wire.h"

static int await(ps_socket *socket, ps_packet **packet, int *client)
{
    int status;
    while (!(status = ps_socket_receive(socket, packet, client, &problem)))
        OK(ps_wait((ps_socket *[]){socket, NULL}, (int[]){-1, -1}, -1, &problem));
    return status;
}

TEST(chosen_sections_reach_a_server_which_knows_the_sender)
{
    ps_hub *hub;
    ps_socket *server, *client;
    ps_packet *sent, *got;
    OK(ps_hub_create(&hub, "ipc://.", &problem));
    OK(ps_socket_open(&server, hub, PS_SERVER, 0, 0, &problem));
    OK(ps_socket_open(&client, hub, PS_CLIENT, 0, 300, &problem));
    OK(ps_packet_create(&sent, 4, 1234567890123, &problem));
    OK(ps_packet_put(sent, 2, "two", 3, &problem));
    OK(ps_packet_put(sent, 5, "five", 4, &problem));
    OK(ps_socket_send(client, 0, sent, PS_SECTION_BIT(5), &problem));
    int sender;
    const uint8_t *data;
    OK(await(server, &got, &sender));
    CHECK(sender == 300 && ps_packet_kind(got) == 4 && ps_packet_number(got) == 1234567890123);
    OK(ps_packet_view(got, 5, 4, &data, &problem));
    assert_memory_equal(data, "five", 4);
    FAILS(ps_packet_view(got, 2, 3, &data, &problem), "has 0 bytes, not 3");
    ps_packet_destroy(sent);
    ps_packet_destroy(got);
    ps_hub_destroy(hub, false);
    CHECK(!ps_file_exists("0"));
}

TEST(malformed_messages_are_refused_one_by_one)
{
    ps_hub *hub;
    ps_socket *inbox;
    OK(ps_hub_create(&hub, "ipc://.", &problem));
    OK(ps_socket_open(&inbox, hub, PS_INBOX, 1, 0, &problem));
    void *context = zmq_ctx_new(), *peer = zmq_socket(context, ZMQ_PUSH);
    CHECK(!zmq_connect(peer, "ipc://./1"));
    const struct {
        ps_wire_header header;
        size_t size;
        const char *part, *words;
    } cases[] = {
        {{"HTTP", 1, 0, 0, {0}}, 80, NULL, "did not come from"},
        {{PS_WIRE_MAGIC, 2, 0, 0, {0}}, 80, NULL, "protocol version 2"},
        {{PS_WIRE_MAGIC, 1, 0, 0, {0}}, 20, NULL, "damaged header"},
        {{PS_WIRE_MAGIC, 1, 0, -1, {0}}, 80, NULL, "damaged header"},

        {{PS_WIRE_MAGIC, 1, 0, 0, {9}}, 80, NULL, "lengths"},
        {{PS_WIRE_MAGIC, 1, 0, 0, {0}}, 80, "extra", "several parts"},
    };
    for (int i = 0; i < PS_COUNT(cases); i++) {
        CHECK(zmq_send(peer, &cases[i].header, cases[i].size, cases[i].part ? ZMQ_SNDMORE : 0) > 0);
        CHECK(!cases[i].part || zmq_send(peer, cases[i].part, strlen(cases[i].part), 0) > 0);
        ps_packet *packet;
        FAILS(await(inbox, &packet, NULL), cases[i].words);
    }
    CHECK(!zmq_close(peer) && !zmq_ctx_term(context));
    ps_hub_destroy(hub, false);
}

TEST(addresses_stay_on_this_host_and_harm_no_file)
{
    OK(ps_address_check("tcp://127.0.0.1:5000", &problem));
    FAILS(ps_address_check("tcp://*:5000", &problem), "must be");
    FAILS(ps_address_check(text("ipc://%0120d", 0), &problem), "at most");
    ps_hub *hub;
    ps_socket *inbox;
    write_text("2", "mine");
    OK(ps_hub_create(&hub, "ipc://.", &problem));
    FAILS(ps_socket_open(&inbox, hub, PS_INBOX, 2, 0, &problem), "would delete");
    ps_hub_destroy(hub, false);
    assert_string_equal(read_file("2", NULL), "mine");
}

TEST(a_window_gives_each_number_once_and_in_order)
{
    const int64_t arrivals[] = {2, 0, 2, 1, 0, 4, 3};
    ps_window window = {0};
    ps_packet *packet;
    int64_t next = 0;
    for (int i = 0; i < PS_COUNT(arrivals); i++) {
        OK(ps_packet_create(&packet, 0, arrivals[i], &problem));
        OK(ps_window_put(&window, packet, &problem));
        for (; (packet = ps_window_take(&window)); ps_packet_destroy(packet))
            assert_int_equal(ps_packet_number(packet), next++);
    }
    assert_int_equal(next, 5);
    OK(ps_packet_create(&packet, 0, 5 + PS_MAX_WINDOW, &problem));
    FAILS(ps_window_put(&window, packet, &problem), "while frame 5 was awaited");
}

TEST_MAIN(CASE(chosen_sections_reach_a_server_which_knows_the_sender),
          CASE(malformed_messages_are_refused_one_by_one),
          CASE(addresses_stay_on_this_host_and_harm_no_file),
          CASE(a_window_gives_each_number_once_and_in_order))
