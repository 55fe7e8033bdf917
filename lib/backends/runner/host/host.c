/* A run on a runner: starting it, and the order of the messages that answer. */
#include "backends/runner/host/host.h"

#include "backends/harness.h"
#include "backends/runner/host/find.h"
#include "backends/runner/host/scratch.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

lw_status lw_host_own(lw_host *host, lw_status status) {
    host->failed_here = status != LW_OK;
    return status;
}

static lw_message_reader lasting_reader(lw_host *host, const json_t *message) {
    return (lw_message_reader){message, &host->session->arena, host->error};
}

/* `info` outlives the host, so it gets copies of the lists. */
static lw_status publish_notes(lw_host *host) {
    lw_run_info *info = &host->session->info;
    const char **notes =
        lw_arena_copy(&host->session->arena, host->notes.items, host->notes.count, sizeof *notes);
    if (notes == NULL) {
        return LW_NO_MEMORY(host->error);
    }
    info->notes = notes;
    info->note_count = host->notes.count;
    return LW_OK;
}

static lw_status read_note(lw_host *host, const json_t *message) {
    const size_t most_notes = 1000;
    const char *text = NULL;
    if (host->notes.count == most_notes) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "a run has at most %zu notes", most_notes);
    }
    LW_TRY(lw_message_string(lasting_reader(host, message), "text", &text));
    LW_TRY(lw_list_push(&host->notes, &text, sizeof text, host->error));
    return publish_notes(host);
}

static lw_status read_node(lw_host *host, const json_t *message) {
    lw_message_reader reader = lasting_reader(host, message);
    const char *name = NULL;
    const char *op = NULL;
    lw_strings inputs = {0};
    lw_strings outputs = {0};
    LW_TRY(lw_message_string(reader, "name", &name));
    LW_TRY(lw_message_string(reader, "op", &op));
    LW_TRY(lw_message_strings(reader, "inputs", &inputs));
    LW_TRY(lw_message_strings(reader, "outputs", &outputs));
    lw_executed_node node = {name, op, inputs.values, inputs.count, outputs.values, outputs.count};
    return lw_list_push(&host->nodes, &node, sizeof node, host->error);
}

static lw_status read_passes(lw_host *host, const json_t *message) {
    lw_message_reader reader = lasting_reader(host, message);
    lw_optimiser *optimiser = &host->session->info.optimiser;
    lw_strings names = {0};
    LW_TRY(lw_message_strings(reader, "names", &names));
    LW_TRY(lw_message_string(reader, "setting", &optimiser->setting));
    LW_TRY(lw_message_string(reader, "separator", &optimiser->separator));
    for (size_t i = 0; i < names.count; i++) {
        if (names.values[i][0] == '\0' || strpbrk(names.values[i], ",+") != NULL) {
            return LW_FAIL(host->error, LW_ERROR_FORMAT,
                           "a pass needs a name, without a comma or a plus sign");
        }
    }
    optimiser->passes = names.values;
    optimiser->pass_count = names.count;
    return lw_host_own(host, lw_visit_optimiser_known(&host->session->visit, &host->session->info));
}

static lw_status read_cure(lw_host *host, const json_t *message) {
    const size_t most = 16;
    lw_message_reader reader = lasting_reader(host, message);
    lw_optimiser *optimiser = &host->session->info.optimiser;
    lw_remedy remedy = {.is_for_codes = json_is_true(json_object_get(message, "quantised"))};
    LW_TRY(lw_message_string(reader, "option", &remedy.option));
    LW_TRY(lw_message_string(reader, "setting", &remedy.in_own_code));
    if (strchr(remedy.option, '=') == NULL || strchr(remedy.option, ',') != NULL) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "a cure is one option, as NAME=VALUE");
    }
    if (optimiser->remedy_count == most) {
        return LW_FAIL(host->error, LW_ERROR_LIMIT, "there are more than %zu cures", most);
    }
    lw_remedy *remedies = lw_arena_alloc(reader.arena, optimiser->remedy_count + 1, sizeof remedy);
    if (remedies == NULL) {
        return LW_NO_MEMORY(host->error);
    }
    for (size_t i = 0; i < optimiser->remedy_count; i++) {
        remedies[i] = optimiser->remedies[i];
    }
    remedies[optimiser->remedy_count++] = remedy;
    optimiser->remedies = remedies;
    return lw_host_own(host, lw_visit_optimiser_known(&host->session->visit, &host->session->info));
}

static lw_status read_prepared(lw_host *host, const json_t *message) {
    lw_message_reader reader = lasting_reader(host, message);
    lw_run_info *info = &host->session->info;
    LW_TRY(lw_message_string(reader, "version", &info->version));
    LW_TRY(lw_message_attributes(reader, "options", &info->options));
    LW_TRY(lw_message_string(reader, "method", &info->method));
    if (lw_message_has(message, "numerics")) {
        const char *words = NULL;
        LW_TRY(lw_message_string(reader, "numerics", &words));
        LW_TRY(lw_parse_numerics(words, &info->numerics, host->error));
    }
    if (lw_message_has(message, "precision")) {
        LW_TRY(lw_message_dtype(reader, "precision", &info->precision));
    }
    if (info->carries_state && !json_is_true(json_object_get(message, "carries_state"))) {
        return lw_host_own(host, LW_FAIL(host->error, LW_ERROR_UNSUPPORTED,
                                         "%s does not carry a model's own state from step to step",
                                         info->backend));
    }
    info->nodes =
        lw_arena_copy(reader.arena, host->nodes.items, host->nodes.count, sizeof *info->nodes);
    if (info->nodes == NULL) {
        return LW_NO_MEMORY(host->error);
    }
    info->node_count = host->nodes.count;
    host->phase = LW_HOST_BETWEEN_SAMPLES;
    return lw_host_own(host, lw_visit_prepared(&host->session->visit, info));
}

static lw_status read_end(lw_host *host, const json_t *message) {
    (void)message;
    size_t wanted = host->session->feed->sample_count;
    if (host->sample != wanted) {
        return LW_FAIL(host->error, LW_ERROR_FORMAT, "it came after %zu of %zu samples",
                       host->sample, wanted);
    }
    host->phase = LW_HOST_ENDED;
    return LW_OK;
}

static const struct handler {
    const char *type;
    int phases;
    lw_status (*read)(lw_host *host, const json_t *message);
} handlers[] = {
    {"value", LW_HOST_IN_SAMPLE, lw_host_value},
    {"output", LW_HOST_IN_SAMPLE, lw_host_output},
    {"node", LW_HOST_PREPARING, read_node},
    {"passes", LW_HOST_PREPARING, read_passes},
    {"cure", LW_HOST_PREPARING, read_cure},
    {"note", ~LW_HOST_ENDED, read_note},
    {"fetch", ~LW_HOST_ENDED, lw_host_fetch},
    {"prepared", LW_HOST_PREPARING, read_prepared},
    {"begin_sample", LW_HOST_BETWEEN_SAMPLES, lw_host_begin_sample},
    {"end_sample", LW_HOST_IN_SAMPLE, lw_host_end_sample},
    {"end", LW_HOST_BETWEEN_SAMPLES, read_end},
};

static lw_status dispatch(lw_host *host, const json_t *message) {
    for (size_t i = 0; i < LW_COUNT(handlers); i++) {
        if (lw_message_is(message, handlers[i].type)) {
            return handlers[i].phases & (int)host->phase
                       ? handlers[i].read(host, message)
                       : LW_FAIL(host->error, LW_ERROR_FORMAT, "it came out of order");
        }
    }
    return LW_FAIL(host->error, LW_ERROR_FORMAT, "there is no such type");
}

static bool may_stay(const lw_host *host) {
    return host->session->harness != NULL && host->child.can_stay;
}

static lw_status converse(lw_host *host) {
    while (host->phase != LW_HOST_ENDED) {
        json_t *message = NULL;
        LW_TRY(lw_child_receive(&host->child, &message));
        lw_status status = dispatch(host, message);
        if (status == LW_ERROR_FORMAT && !host->failed_here) {
            lw_error_prefix(host->error, "message \"%s\"", lw_message_type(message));
        }
        json_decref(message);
        LW_TRY(status);
    }
    return may_stay(host) ? LW_OK : lw_child_finish(&host->child);
}

static lw_status begin(lw_host *host, const char *scratch) {
    lw_session *session = host->session;
    lw_harness *harness = session->harness;
    if (harness != NULL && harness->has_child) {
        host->child = harness->child;
        host->child.timeout = session->timeout;
        harness->has_child = false;
        return lw_child_resume(&host->child, lw_host_request(session, scratch), host->error);
    }
    const char *program = NULL;
    LW_TRY(lw_host_own(
        host, lw_runner_find(&session->arena, session->info.backend, &program, host->error)));
    return lw_child_start(&host->child, program, lw_host_request(session, scratch),
                          session->timeout, session->visit.caller, host->error);
}

static lw_failure failure_of(const lw_child *child) {
    return child->has_refused ? LW_FAILURE_REFUSAL
           : child->timed_out ? LW_FAILURE_HANG
                              : LW_FAILURE_CRASH;
}

static lw_status run_child(lw_host *host, const char *scratch) {
    lw_harness *harness = host->session->harness;
    lw_status status = begin(host, scratch);
    if (status == LW_OK) {
        status = converse(host);
    }
    if (status != LW_OK && !host->failed_here) {
        status = lw_child_blame(&host->child, status);
        lw_error_prefix(host->error, "%s", host->session->info.backend);
    }
    if (status == LW_ERROR_BACKEND && !host->failed_here && harness != NULL) {
        harness->failure = failure_of(&host->child);
    }
    if (may_stay(host) && (status == LW_OK || host->child.has_refused)) {
        harness->child = host->child;
        harness->has_child = true;
    } else {
        lw_child_stop(&host->child);
    }
    lw_host_release_sample(host);
    lw_list_free(&host->notes);
    lw_list_free(&host->nodes);
    return status;
}

/* The harness's own sweeper covers a folder inside its own. */
static lw_status make_scratch(lw_session *session, const char **scratch, lw_sweeper **sweeper) {
    lw_error *error = session->visit.error;
    if (session->harness == NULL) {
        LW_TRY(lw_scratch_make(&session->arena, scratch, error));
        *sweeper = lw_sweeper_for_path(*scratch);
        return LW_OK;
    }
    *scratch = lw_arena_format(&session->arena, "%s/scratch", session->harness->folder);
    if (*scratch == NULL) {
        return LW_NO_MEMORY(error);
    }
    return mkdir(*scratch, S_IRWXU) == 0
               ? LW_OK
               : LW_FAIL(error, LW_ERROR_IO, "cannot create %s: %s", *scratch, strerror(errno));
}

lw_status lw_runner_run(lw_session *session) {
    lw_error *error = session->visit.error;
    if (lw_network_file_count(session->network) == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s needs a network that was loaded from a file",
                       session->info.backend);
    }
    size_t input_count = lw_graph_input_count(lw_network_graph(session->network));
    lw_host host = {
        .session = session,
        .error = error,
        .child = {.socket = -1, .log = -1},
        .phase = LW_HOST_PREPARING,
        .inputs = lw_arena_alloc(&session->arena, input_count, sizeof(lw_value)),
        .loaded = SIZE_MAX,
    };
    if (host.inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    session->info.fidelity = LW_FIDELITY_UNKNOWN;
    const char *scratch = NULL;
    lw_sweeper *sweeper = NULL;
    LW_TRY(make_scratch(session, &scratch, &sweeper));
    lw_status status = run_child(&host, scratch);
    lw_scratch_remove(scratch);
    lw_sweeper_dismiss(sweeper);
    return status;
}
