/* The messages of the runner protocol, as both sides write and read them. See
 * docs/runner-protocol.md. */
#ifndef LW_BACKENDS_RUNNER_MESSAGE_H
#define LW_BACKENDS_RUNNER_MESSAGE_H

#include "base/arena.h"

#include <layerwalk/run.h>

#include <jansson.h>

enum {
    LW_PROTOCOL_VERSION = 1,
    LW_PROTOCOL_DESCRIPTOR = 3, /* The runner's end of the socket. */
};

typedef struct lw_strings {
    const char **values;
    size_t count;
} lw_strings;

/* As `end_sample` says it. */
const char *lw_fidelity_word(lw_fidelity fidelity);

/* Writing. Each returns a new reference, or NULL when out of memory, which json_pack() passes on.
 * A string may hold any bytes. */
json_t *lw_json_string(const char *string);
json_t *lw_json_strings(const char *const *strings, size_t count);
json_t *lw_json_int_list(lw_ints ints);
json_t *lw_json_attributes(lw_attributes attributes);
json_t *lw_json_quantisation(const lw_quantisation *quantisation);
/* The message that goes before an array's bytes. */
json_t *lw_message_for_array(const char *type, const char *tensor, const lw_array *array);

/* Appends the message's line, and releases the message. */
LW_MUST_USE lw_status lw_message_format(json_t *message, lw_text *line, lw_error *error);

/* Reading. A message that breaks the protocol gives LW_ERROR_FORMAT. The caller releases it. */
LW_MUST_USE lw_status lw_message_parse(const char *line, size_t length, json_t **message,
                                       lw_error *error);
const char *lw_message_type(const json_t *message);
bool lw_message_is(const json_t *message, const char *type);
/* A field that is null counts as absent. */
bool lw_message_has(const json_t *message, const char *key);

typedef struct lw_message_reader {
    const json_t *message;
    lw_arena *arena; /* Gets what is read. */
    lw_error *error;
} lw_message_reader;

/* Each fails if the field is absent or of another type. */
LW_MUST_USE lw_status lw_message_string(lw_message_reader reader, const char *key,
                                        const char **value);
LW_MUST_USE lw_status lw_message_strings(lw_message_reader reader, const char *key,
                                         lw_strings *value);
LW_MUST_USE lw_status lw_message_shape(lw_message_reader reader, lw_shape *shape);
LW_MUST_USE lw_status lw_message_count(lw_message_reader reader, const char *key, size_t *value);
LW_MUST_USE lw_status lw_message_number(lw_message_reader reader, const char *key, double *value);
LW_MUST_USE lw_status lw_message_ints(lw_message_reader reader, const char *key, lw_ints *value);
LW_MUST_USE lw_status lw_message_dtype(lw_message_reader reader, const char *key, lw_dtype *value);
LW_MUST_USE lw_status lw_message_attributes(lw_message_reader reader, const char *key,
                                            lw_attributes *value);
/* The type and the shape, checked against the length of the payload. It leaves the data NULL. */
LW_MUST_USE lw_status lw_message_array(lw_message_reader reader, lw_array *array);
/* Checked against the array that it describes. */
LW_MUST_USE lw_status lw_message_quantisation(lw_message_reader reader, const lw_array *array,
                                              const lw_quantisation **value);

#endif
