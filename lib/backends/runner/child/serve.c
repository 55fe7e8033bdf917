/* Answering the host. This is part of a runner's process, and never of the library. */
#include "backends/runner/child/serve.h"

#include "base/arrays.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static lw_status write_all(int descriptor, const char *bytes, size_t count, lw_error *error) {
    while (count > 0) {
        ssize_t sent = write(descriptor, bytes, count);
        if (sent >= 0) {
            bytes += sent;
            count -= (size_t)sent;
        } else if (errno != EINTR) {
            return LW_FAIL(error, LW_ERROR_IO, "cannot write to Layerwalk: %s", strerror(errno));
        }
    }
    return LW_OK;
}

lw_status lw_server_send(lw_server *server, json_t *message, const lw_array *payload) {
    lw_text line = {0};
    lw_status status = lw_message_format(message, &line, server->error);
    if (status == LW_OK) {
        status = write_all(server->outgoing, line.data, line.length, server->error);
    }
    if (status == LW_OK && payload != NULL) {
        status = write_all(server->outgoing, payload->data, lw_array_bytes(payload), server->error);
    }
    lw_text_free(&line);
    return status;
}

static lw_status receive(lw_server *server, json_t **message) {
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&line, &capacity, server->incoming);
    lw_status status = length > 0 ? lw_message_parse(line, (size_t)length, message, server->error)
                                  : LW_FAIL(server->error, LW_ERROR_IO, "Layerwalk has gone");
    free(line);
    return status;
}

static lw_status read_strings(const lw_server *server, lw_message_reader reader, lw_array *input) {
    lw_strings strings = {0};
    if (!server->takes_strings) {
        return LW_FAIL(server->error, LW_ERROR_UNSUPPORTED,
                       "this backend takes no strings as inputs");
    }
    *input = (lw_array){.dtype = LW_STRING};
    LW_TRY(lw_message_shape(reader, &input->shape));
    LW_TRY(lw_message_strings(reader, "strings", &strings));
    return lw_array_set_strings(input, strings.values, strings.count, server->error);
}

static lw_status receive_input(lw_server *server, lw_array *input) {
    json_t *message = NULL;
    LW_TRY(receive(server, &message));
    lw_message_reader reader = {message, &server->arena, server->error};
    bool is_text = lw_message_has(message, "strings");
    lw_status status =
        is_text ? read_strings(server, reader, input) : lw_message_array(reader, input);
    json_decref(message);
    LW_TRY(status);
    LW_TRY(is_text ? LW_OK : lw_array_allocate(input, server->error));
    size_t bytes = lw_array_bytes(input);
    if (fread(input->data, 1, bytes, server->incoming) != bytes) {
        return LW_FAIL(server->error, LW_ERROR_IO, "Layerwalk has gone");
    }
    return LW_OK;
}

lw_status lw_server_fetch(lw_server *server, size_t sample) {
    json_t *message = json_pack("{ss sI}", "type", "fetch", "sample", (json_int_t)sample);
    LW_TRY(lw_server_send(server, message, NULL));
    for (size_t i = 0; i < server->inputs.count; i++) {
        lw_array_free(&server->sample[i]);
        LW_TRY(receive_input(server, &server->sample[i]));
    }
    return LW_OK;
}

static lw_status read_graphs(lw_server *server, const json_t *graphs) {
    server->graph_count = json_array_size(graphs);
    server->graphs = lw_arena_alloc(&server->arena, server->graph_count, sizeof *server->graphs);
    if (server->graphs == NULL) {
        return LW_NO_MEMORY(server->error);
    }
    for (size_t i = 0; i < server->graph_count; i++) {
        lw_message_reader reader = {json_array_get(graphs, i), &server->arena, server->error};
        lw_wanted_graph *graph = &server->graphs[i];
        graph->parent = SIZE_MAX;
        if (lw_message_has(reader.message, "parent")) {
            LW_TRY(lw_message_count(reader, "parent", &graph->parent));
        }
        LW_TRY(lw_message_string(reader, "result", &graph->result));
        LW_TRY(lw_message_string(reader, "role", &graph->role));
        LW_TRY(lw_message_strings(reader, "names", &graph->names));
        LW_TRY(lw_message_strings(reader, "keys", &graph->keys));
    }
    return LW_OK;
}

static lw_status read_request(lw_server *server, const json_t *request) {
    lw_message_reader reader = {request, &server->arena, server->error};
    LW_TRY(lw_message_string(reader, "model", &server->model));
    LW_TRY(lw_message_strings(reader, "weights", &server->weights));
    LW_TRY(lw_message_string(reader, "format", &server->format));
    LW_TRY(lw_message_string(reader, "scratch", &server->scratch));
    LW_TRY(lw_message_attributes(reader, "options", &server->options));
    LW_TRY(lw_message_count(reader, "samples", &server->sample_count));
    LW_TRY(lw_message_strings(reader, "inputs", &server->inputs));
    LW_TRY(lw_message_strings(reader, "outputs", &server->outputs));
    LW_TRY(lw_message_count(reader, "memory", &server->memory));
    server->outputs_only = json_is_true(json_object_get(request, "outputs_only"));
    server->stays = json_is_true(json_object_get(request, "stay"));
    server->carries_state = json_is_true(json_object_get(request, "carries_state"));
    LW_TRY(read_graphs(server, json_object_get(request, "graphs")));
    LW_TRY(lw_message_strings(reader, "tensors", &server->tensors));
    server->sample = lw_arena_alloc(&server->arena, server->inputs.count, sizeof *server->sample);
    return server->sample != NULL ? LW_OK : LW_NO_MEMORY(server->error);
}

/* A kernel that leaves a result unwritten then gives the same each time, and never by chance what
 * an earlier model left there, or the zeros that may be right. */
static void fill_fresh_memory(void) {
#ifdef __GLIBC__
    mallopt(M_PERTURB, 170);
#endif
}

static lw_status run(lw_server *server, const lw_service *service) {
    if (server->stays) {
        fill_fresh_memory();
    }
    lw_status status = service->run(server);
    for (size_t i = 0; i < server->inputs.count; i++) {
        lw_array_free(&server->sample[i]);
    }
    LW_TRY(status);
    return server->changed ? lw_server_note(server, "tracing changed the outputs, so the values "
                                                    "may not be those of an untouched run")
                           : LW_OK;
}

static lw_status answer(lw_server *server, const lw_service *service) {
    json_t *request = NULL;
    LW_TRY(receive(server, &request));
    bool is_probe = lw_message_is(request, "probe");
    lw_status status = is_probe ? LW_OK : read_request(server, request);
    json_decref(request);
    LW_TRY(status);
    return is_probe ? service->probe(server) : run(server, service);
}

/* False if the runner has failed. One that is to stay has not, as long as it can say why. */
static bool serve_request(lw_server *server, const lw_service *service) {
    lw_status status = answer(server, service);
    json_t *last = status == LW_OK ? json_pack("{ss}", "type", "end")
                                   : json_pack("{ss so}", "type", "error", "message",
                                               lw_json_string(server->error->message));
    bool sent = lw_server_send(server, last, NULL) == LW_OK;
    lw_arena_free(&server->arena);
    return sent && (status == LW_OK || server->stays);
}

static bool has_request(FILE *incoming) {
    return ungetc(fgetc(incoming), incoming) != EOF;
}

/* Behind ssh or adb there is only standard input and output. What the runtime prints then goes to
 * standard error. */
static bool open_streams(lw_server *server) {
    const char *variable = getenv("LAYERWALK_STDIO");
    bool is_remote = variable != NULL && variable[0] != '\0';
    int incoming = is_remote ? STDIN_FILENO : LW_PROTOCOL_DESCRIPTOR;
    server->outgoing = is_remote ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : incoming;
    server->incoming = fdopen(incoming, "rb");
    signal(SIGPIPE, SIG_IGN);
    return server->incoming != NULL && (is_remote ? dup2(STDERR_FILENO, STDOUT_FILENO) >= 0
                                                  : fcntl(incoming, F_SETFD, FD_CLOEXEC) == 0);
}

int lw_serve(const lw_service *service) {
    lw_error error = {0};
    lw_server fresh = {.error = &error, .state = service->state};
    if (!open_streams(&fresh)) {
        fputs("This program is started by Layerwalk; see `layerwalk backends`.\n", stderr);
        return EXIT_FAILURE;
    }
    lw_server server = fresh;
    json_t *hello =
        json_pack("{ss si sb}", "type", "hello", "protocol", LW_PROTOCOL_VERSION, "stays", true);
    bool is_well = lw_server_send(&server, hello, NULL) == LW_OK && serve_request(&server, service);
    while (is_well && server.stays && has_request(fresh.incoming)) {
        server = fresh;
        is_well = serve_request(&server, service);
    }
    fclose(fresh.incoming);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
