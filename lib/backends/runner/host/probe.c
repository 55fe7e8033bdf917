/* Asking each runner whether its runtime is here. */
#include "backends/runner/host/find.h"
#include "backends/runner/host/process.h"

#include <layerwalk/backend.h>

#include <stdio.h>
#include <stdlib.h>

static const double probe_seconds = 60;

static lw_status expect(lw_child *child, const char *type, json_t **message) {
    LW_TRY(lw_child_receive(child, message));
    if (!lw_message_is(*message, type)) {
        return LW_FAIL(child->error, LW_ERROR_FORMAT, "it sent \"%s\" where \"%s\" was due",
                       lw_message_type(*message), type);
    }
    return LW_OK;
}

static lw_status read_found(lw_message_reader reader, lw_backend_status *backend) {
    const char *version = NULL;
    const char *detail = NULL;
    LW_TRY(lw_message_string(reader, "version", &version));
    LW_TRY(lw_message_string(reader, "detail", &detail));
    snprintf(backend->version, sizeof backend->version, "%s", version);
    snprintf(backend->detail, sizeof backend->detail, "%s", detail);
    return LW_OK;
}

static lw_status ask(lw_child *child, lw_arena *arena, lw_backend_status *backend) {
    json_t *found = NULL;
    json_t *end = NULL;
    lw_status status = expect(child, "found", &found);
    if (status == LW_OK) {
        status = read_found((lw_message_reader){found, arena, child->error}, backend);
    }
    if (status == LW_OK) {
        status = expect(child, "end", &end);
    }
    json_decref(found);
    json_decref(end);
    return status == LW_OK ? lw_child_finish(child) : status;
}

static void probe(const lw_runner *runner, lw_caller caller, lw_arena *arena,
                  lw_backend_status *backend) {
    snprintf(backend->name, sizeof backend->name, "%s", runner->name);
    lw_error error = {0};
    lw_child child;
    json_t *request = json_pack("{ss si}", "type", "probe", "protocol", LW_PROTOCOL_VERSION);
    lw_status status =
        lw_child_start(&child, runner->program, request, probe_seconds, caller, &error);
    if (status == LW_OK) {
        status = ask(&child, arena, backend);
    }
    backend->available = lw_child_blame(&child, status) == LW_OK;
    if (!backend->available) {
        snprintf(backend->detail, sizeof backend->detail, "%.*s", (int)sizeof backend->detail - 1,
                 error.message);
    }
    lw_child_stop(&child);
}

static lw_status probe_all(lw_caller caller, lw_arena *arena, lw_list *runners,
                           lw_backend_status **backends, size_t *count, lw_error *error) {
    LW_TRY(lw_runners_find(arena, runners, error));
    lw_backend_status *list = calloc(runners->count + 1, sizeof *list);
    if (list == NULL) {
        return LW_NO_MEMORY(error);
    }
    list[0] = (lw_backend_status){.name = "reference", .available = true, .detail = "built in"};
    snprintf(list[0].version, sizeof list[0].version, "%s", lw_version());
    const lw_runner *items = runners->items;
    for (size_t i = 0; i < runners->count; i++) {
        probe(&items[i], caller, arena, &list[i + 1]);
    }
    *backends = list;
    *count = runners->count + 1;
    return LW_OK;
}

lw_status lw_backends_probe(lw_backend_status **backends, size_t *count, lw_error *error) {
    return lw_backends_probe_for((lw_caller){0}, backends, count, error);
}

lw_status lw_backends_probe_for(lw_caller caller, lw_backend_status **backends, size_t *count,
                                lw_error *error) {
    *backends = NULL;
    *count = 0;
    lw_arena arena = {0};
    lw_list runners = {0};
    lw_status status = probe_all(caller, &arena, &runners, backends, count, error);
    lw_list_free(&runners);
    lw_arena_free(&arena);
    return status;
}
