#include <netdb.h>
#include <unistd.h>
#include <zmq.h>

#include "tests/support/program.h"
#include "transport/socket.h"
#include "transport/window.h"
#include "transport/wire.h"

static const ps_endpoint here = {"ipc://.", "", "", "", .serving = true};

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
    OK(ps_hub_create(&hub, &here, (ps_span){0}, &problem));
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
    assert_int_equal(ps_socket_send(server, 300, got, 0, &problem), PS_OK);
    assert_int_equal(ps_socket_send(server, 301, got, 0, &problem), PS_UNREACHABLE);
    ps_packet_destroy(sent);
    ps_packet_destroy(got);
    ps_hub_destroy(hub, false);
    CHECK(!ps_file_exists("0"));
}

TEST(malformed_messages_are_refused_one_by_one)
{
    ps_hub *hub;
    ps_socket *inbox;
    OK(ps_hub_create(&hub, &here, (ps_span){0}, &problem));
    OK(ps_socket_open(&inbox, hub, PS_INBOX, 1, 0, &problem));
    enum { V = PS_WIRE_VERSION, SIZE = sizeof(ps_wire_header) };
    void *context = zmq_ctx_new(), *peer = zmq_socket(context, ZMQ_PUSH);
    CHECK(!zmq_connect(peer, "ipc://./1"));
    const struct {
        ps_wire_header header;
        size_t size;
        const char *part, *words;
    } cases[] = {
        {{"HTTP", V, 0, 0, 0, 0, {0}}, SIZE, NULL, "did not come from"},
        {{PS_WIRE_MAGIC, 1, 0, 0, 0, 0, {0}}, SIZE, NULL, "protocol version 1"},
        {{PS_WIRE_MAGIC, V, 0, 0, 0, 0, {0}}, 20, NULL, "damaged header"},
        {{PS_WIRE_MAGIC, V, 0, -1, 0, 0, {0}}, SIZE, NULL, "damaged header"},
        {{PS_WIRE_MAGIC, V, 0, 0, 0, 0, {9}}, SIZE, NULL, "lengths"},
        {{PS_WIRE_MAGIC, V, 0, 0, 0, 1, {0}}, SIZE, NULL, "not shared"},
        {{PS_WIRE_MAGIC, V, 0, 0, 0, 0, {0}}, SIZE, "extra", "several parts"},
    };
    for (int i = 0; i < PS_COUNT(cases); i++) {
        CHECK(zmq_send(peer, &cases[i].header, cases[i].size, cases[i].part ? ZMQ_SNDMORE : 0) > 0);
        CHECK(!cases[i].part || zmq_send(peer, cases[i].part, strlen(cases[i].part), 0) > 0);
        ps_packet *packet;
        assert_int_equal(await(inbox, &packet, NULL), PS_MALFORMED);
        CHECK(strstr(problem.message, cases[i].words));
    }
    CHECK(!zmq_close(peer) && !zmq_ctx_term(context));
    ps_hub_destroy(hub, false);
}

TEST(a_section_in_shared_memory_is_not_copied)
{
    char frame_pool[1000] = "ten letter";
    ps_packet *sent, *got;
    zmq_msg_t message;
    OK(ps_packet_create(&sent, 0, 0, &problem));
    ps_packet_refer(sent, 3, (ps_span){frame_pool + 4, 900});
    OK(ps_packet_encode(sent, PS_ALL_SECTIONS, (ps_span){frame_pool, sizeof frame_pool}, &message,
                        &problem));
    BETWEEN(zmq_msg_size(&message), 0, 200);
    FAILS(ps_packet_decode(&got, &message, (ps_span){frame_pool, 903}, &problem), "not shared");
    OK(ps_packet_decode(&got, &message, (ps_span){frame_pool, sizeof frame_pool}, &problem));
    CHECK(ps_packet_section(got, 3).data == frame_pool + 4 &&
          ps_packet_section(got, 3).size == 900);
    zmq_msg_close(&message);
    ps_packet_destroy(sent);
    ps_packet_destroy(got);
}

/* Checks only: nothing is bound or connected. */
static int check(const char *address, const char *key, const char *clients)
{
    return ps_endpoint_check(&(ps_endpoint){address, key, "", clients, .serving = true}, &problem);
}

TEST(no_tcp_address_goes_without_keys)
{
    OK(ps_keys_make("mine", &problem));
    FAILS(ps_keys_make("mine", &problem), "exists");
    write_text("saved.PUB", text("\xef\xbb\xbf# camera\r\n\r\n  PUBLIC=%.40s \r\n",
                                 read_file("mine.pub", NULL) + 9));
    FAILS(check("tcp://127.0.0.1:5000", "", ""), "needs pipeline.key");
    FAILS(check("tcp://localhost:5000", "", ""), "needs pipeline.key");
    OK(check("tcp://127.0.0.1:5000", "mine.key", ""));
    OK(check("tcp://*:5000", "mine.key", "saved.PUB"));
    FAILS(check("tcp://*:5000", "", ""), "needs pipeline.key");
    FAILS(check("tcp://127.0.0.1.example:5000", "", ""), "needs pipeline.key");
    FAILS(check("tcp://127.0.0.1:5000", "", "mine.pub"), "needs pipeline.key");
    FAILS(check("tcp://*:5000", "mine.key", ""), "needs pipeline.clients");
    FAILS(check("tcp://*:5000", "mine.pub", "mine.pub"), "no secret key");
    FAILS(check("tcp://127.0.0.1:5000;x:1", "", ""), "must be");
    FAILS(check(text("ipc://%0120d", 0), "", ""), "at most");
}

static ps_hub *keyed_hub(const char *address, bool serving)
{
    ps_hub *hub;
    const ps_endpoint endpoint = {address, "mine.key", "mine.pub", "mine.pub", .serving = serving};
    OK(ps_hub_create(&hub, &endpoint, (ps_span){0}, &problem));
    return hub;
}

/* The check of keys admits nobody unless the server has named its domain. */
TEST(a_server_binds_the_name_of_its_host)
{
    char name[256] = "", url[PS_URL_SIZE];
    OK(ps_address_to_bind("tcp://lo:5000", 0, url, &problem));
    assert_string_equal(url, "tcp://lo:5000");
    OK(ps_address_to_bind("tcp://localhost:5000", 0, url, &problem));
    assert_string_equal(url, "tcp://127.0.0.1:5000");
    struct addrinfo *found = NULL;
    CHECK(!gethostname(name, sizeof name - 1));
    const char *address = text("tcp://%s:%d", name, free_port());
    if (ps_address_url(address, 0, true, url, &problem) || !strcasecmp(name, "localhost") ||
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found))
        skip();
    freeaddrinfo(found);
    OK(ps_address_to_bind(address, 0, url, &problem));
    CHECK(!strstr(url, "//127."));

    OK(ps_keys_make("mine", &problem));
    ps_hub *near = keyed_hub(address, true), *far = keyed_hub(address, false);
    ps_socket *server, *client;
    ps_packet *got;
    OK(ps_socket_open(&server, near, PS_SERVER, 0, 0, &problem));
    OK(ps_socket_open(&client, far, PS_CLIENT, 0, 1, &problem));
    OK(ps_socket_say(client, 0, 4, 77, NULL, &problem));
    OK(ps_wait((ps_socket *[]){server, NULL}, (int[]){-1, -1}, 30000, &problem));
    CHECK(ps_socket_receive(server, &got, NULL, &problem) == 1 && ps_packet_number(got) == 77);
    ps_packet_destroy(got);
    ps_hub_destroy(far, false);
    ps_hub_destroy(near, false);
}

TEST(a_route_leads_to_an_inbox_only_with_its_keys_and_while_it_is_there)
{
    OK(ps_keys_make("mine", &problem));
    const char *address = text("tcp://127.0.0.1:%d", free_port());
    ps_hub *from = keyed_hub(address, false);
    ps_socket *outbox = NULL, *stranger = NULL;
    for (int life = 0; life < 2; life++) {
        ps_hub *to = keyed_hub(address, false);
        ps_socket *inbox = NULL;
        ps_route route;
        OK(ps_socket_listen(&inbox, &route, to, &problem));
        ps_route wrong = route;
        OK(ps_keys_generate(&wrong.sender, &problem));
        OK(ps_socket_follow(&stranger, &wrong, from, &problem));
        OK(ps_socket_follow(&outbox, &route, from, &problem));
        while (ps_socket_say(outbox, 0, 4, life, NULL, &problem) == PS_UNREACHABLE)
            usleep(1000);
        ps_packet *got;
        CHECK(await(inbox, &got, NULL) == 1 && ps_packet_number(got) == life);
        ps_packet_destroy(got);
        usleep(100000);
        assert_int_equal(ps_socket_say(stranger, 0, 4, 0, NULL, &problem), PS_UNREACHABLE);
        ps_hub_destroy(to, false);
        while (ps_socket_say(outbox, 0, 4, 0, NULL, &problem) != PS_UNREACHABLE)
            usleep(1000);
    }
    ps_hub_destroy(from, false);
}

TEST(binding_harms_no_file)
{
    ps_hub *hub;
    ps_socket *inbox;
    write_text("2", "mine");
    OK(ps_hub_create(&hub, &here, (ps_span){0}, &problem));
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
        ps_window_put(&window, arrivals[i], packet);
        for (; (packet = ps_window_take(&window)); ps_packet_destroy(packet))
            assert_int_equal(ps_packet_number(packet), next++);
    }
    assert_int_equal(next, 5);
    OK(ps_packet_create(&packet, 0, 5 + PS_MAX_WINDOW, &problem));
    ps_window_put(&window, 5 + PS_MAX_WINDOW, packet);
    CHECK(!ps_window_take(&window));
}

TEST_MAIN(CASE(chosen_sections_reach_a_server_which_knows_the_sender),
          CASE(malformed_messages_are_refused_one_by_one),
          CASE(a_section_in_shared_memory_is_not_copied), CASE(no_tcp_address_goes_without_keys),
          CASE(a_server_binds_the_name_of_its_host),
          CASE(a_route_leads_to_an_inbox_only_with_its_keys_and_while_it_is_there),
          CASE(binding_harms_no_file), CASE(a_window_gives_each_number_once_and_in_order))
