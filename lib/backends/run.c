/* Starting a run: reading the backend's name and options, and handing over to it. */
#include "backends/clock.h"
#include "backends/harness.h"
#include "backends/session.h"
#include "backends/validity.h"
#include "ops/infer.h"

#include <stdlib.h>
#include <string.h>

static lw_status parse_option(char *setting, lw_attribute *options, size_t count, lw_error *error) {
    char *equals = strchr(setting, '=');
    if (equals == NULL || equals == setting) {
        return LW_FAIL(error, LW_ERROR_INVALID, "backend option \"%s\" is not NAME=VALUE", setting);
    }
    *equals = '\0';
    for (size_t i = 0; i < count; i++) {
        if (strcmp(options[i].name, setting) == 0) {
            return LW_FAIL(error, LW_ERROR_INVALID, "backend option \"%s\" is given twice",
                           setting);
        }
    }
    options[count] = (lw_attribute){setting, equals + 1};
    return LW_OK;
}

static lw_status parse_backend(lw_session *session, const char *backend) {
    lw_error *error = session->visit.error;
    char *rest = lw_arena_string(&session->arena, backend);
    lw_attribute *options = lw_arena_alloc(&session->arena, strlen(backend), sizeof *options);
    if (rest == NULL || options == NULL) {
        return LW_NO_MEMORY(error);
    }
    session->info.backend = strsep(&rest, ":");
    session->options.values = options;
    while (rest != NULL && rest[0] != '\0') {
        LW_TRY(parse_option(strsep(&rest, ","), options, session->options.count++, error));
    }
    return LW_OK;
}

static lw_status check_input(const lw_network *network, const lw_value *input, lw_error *error) {
    const lw_array *declared = &input->tensor->array;
    const lw_array *given = &input->array;
    if (given->dtype == declared->dtype && given->data != NULL &&
        lw_shape_count(&given->shape) >= 0 && lw_shape_allows(&declared->shape, &given->shape)) {
        return LW_OK;
    }
    lw_text text = {0};
    lw_text_format(&text, "%s ", lw_dtype_name(given->dtype));
    lw_text_shape(&text, network, &given->shape);
    lw_text_format(&text, ", and the model expects %s ", lw_dtype_name(declared->dtype));
    lw_text_shape(&text, network, &declared->shape);
    lw_error_set(error, LW_ERROR_INVALID, "input \"%s\" is %s", input->tensor->name,
                 lw_text_string(&text));
    lw_text_free(&text);
    return lw_blame_sizes(network, error);
}

lw_status lw_session_sample(lw_session *session, size_t index, lw_value *inputs) {
    lw_error *error = session->visit.error;
    const lw_graph *graph = session->network->main;
    lw_array *arrays = calloc(graph->inputs.count + 1, sizeof *arrays);
    if (arrays == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = session->feed->sample(session->feed->self, index, arrays, error);
    for (size_t i = 0; status == LW_OK && i < graph->inputs.count; i++) {
        inputs[i] = (lw_value){.tensor = lw_graph_input(graph, i), .array = arrays[i]};
        status = check_input(session->network, &inputs[i], error);
    }
    free(arrays);
    return status;
}

/* A runner's errors have its name already. */
static lw_status run_backend(lw_session *session) {
    bool is_reference = strcmp(session->info.backend, "reference") == 0;
    bool is_own = session->harness != NULL && session->harness->own != NULL;
    lw_status status = is_reference ? lw_reference_run(session)
                       : is_own     ? lw_own_run(session)
                                    : lw_runner_run(session);
    bool has_started = session->info.version != NULL;
    bool reference_failed =
        is_reference && has_started &&
        (status == LW_ERROR_INVALID || status == LW_ERROR_UNSUPPORTED || status == LW_ERROR_LIMIT);
    if (reference_failed) {
        lw_error_prefix(session->visit.error, "reference");
    }
    /* The models of a harness are temporary files, whose paths tell a user nothing. */
    if ((reference_failed || status == LW_ERROR_BACKEND) && session->harness == NULL &&
        lw_network_file_count(session->network) > 0) {
        lw_error_prefix(session->visit.error, "%s", lw_network_file(session->network, 0));
    }
    return status;
}

static lw_status run(lw_session *session, const char *backend) {
    LW_TRY(lw_visit_begin(&session->visit, session->network));
    LW_TRY(parse_backend(session, backend));
    LW_TRY(lw_check_valid(session->network, session->feed, session->visit.error));
    return run_backend(session);
}

lw_status lw_run(const lw_network *network, const char *backend, const lw_feed *feed,
                 const lw_visitor *visitor, void *self, lw_error *error) {
    return lw_run_within(network, backend, (lw_run_limits){0}, feed, visitor, self, error);
}

lw_status lw_run_within(const lw_network *network, const char *backend, lw_run_limits limits,
                        const lw_feed *feed, const lw_visitor *visitor, void *self,
                        lw_error *error) {
    const size_t default_memory = (size_t)512 << 20;
    const size_t most_memory = SIZE_MAX / 2;
    size_t memory = limits.memory < most_memory ? limits.memory : most_memory;
    lw_error unread = {0};
    lw_session session = {
        .network = network,
        .feed = feed,
        .memory = memory > 0 ? memory : default_memory,
        .timeout = lw_timeout_of(limits),
        .harness = limits.harness,
        .info = {.numbering = feed->numbering,
                 .added_count = feed->added_count,
                 .carries_state = feed->carries_state},
        .visit = {visitor, self, error != NULL ? error : &unread, limits.caller},
    };
    if (limits.harness != NULL) {
        limits.harness->failure = LW_FAILURE_NONE;
    }
    lw_status status = lw_visit_end(&session.visit, run(&session, backend));
    lw_arena_free(&session.arena);
    return status;
}
