/* The messages that every runner sends. This is part of a runner's process. */
#include "backends/runner/child/serve.h"

#include <stdarg.h>

lw_status lw_server_found(lw_server *server, const char *version, const char *detail) {
    json_t *message = json_pack("{ss ss so}", "type", "found", "version", version, "detail",
                                lw_json_string(detail));
    return lw_server_send(server, message, NULL);
}

lw_status lw_server_note(lw_server *server, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = lw_arena_format_list(&server->arena, format, arguments);
    va_end(arguments);
    if (text == NULL) {
        return LW_NO_MEMORY(server->error);
    }
    json_t *message = json_pack("{ss so}", "type", "note", "text", lw_json_string(text));
    return lw_server_send(server, message, NULL);
}

lw_status lw_server_cure(lw_server *server, lw_remedy remedy) {
    json_t *message = json_pack("{ss ss ss sb}", "type", "cure", "option", remedy.option, "setting",
                                remedy.in_own_code, "quantised", remedy.is_for_codes);
    return lw_server_send(server, message, NULL);
}

lw_status lw_server_prepared(lw_server *server, const char *version, lw_attributes options,
                             const char *method, lw_numerics numerics) {
    lw_text words = {0};
    lw_text_numerics(&words, numerics);
    json_t *message = json_pack("{ss ss so ss ss? sb}", "type", "prepared", "version", version,
                                "options", lw_json_attributes(options), "method", method,
                                "numerics", words.length > 0 ? lw_text_string(&words) : NULL,
                                "carries_state", server->can_carry_state);
    lw_text_free(&words);
    return lw_server_send(server, message, NULL);
}

lw_status lw_server_begin_sample(lw_server *server, size_t sample) {
    json_t *message = json_pack("{ss sI}", "type", "begin_sample", "sample", (json_int_t)sample);
    return lw_server_send(server, message, NULL);
}

lw_status lw_server_end_sample(lw_server *server, lw_fidelity fidelity) {
    server->changed |= fidelity == LW_FIDELITY_CHANGED;
    json_t *message =
        json_pack("{ss ss}", "type", "end_sample", "fidelity", lw_fidelity_word(fidelity));
    return lw_server_send(server, message, NULL);
}
