/* Hashing a model's files, and naming the processor. */
#include "trace/provenance.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

lw_hash_text lw_hash_to_text(XXH128_hash_t hash) {
    lw_hash_text text;
    snprintf(text.digits, sizeof text.digits, "%016" PRIx64 "%016" PRIx64, (uint64_t)hash.high64,
             (uint64_t)hash.low64);
    return text;
}

/* The file is read, not mapped, so that hashing does not make all its pages resident. */
static lw_status hash_file(XXH3_state_t *state, const char *path, lw_error *error) {
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        return LW_FAIL(error, LW_ERROR_IO, "%s: %s", path, strerror(errno));
    }
    char block[1 << 16];
    for (size_t size = 0; (size = fread(block, 1, sizeof block, file)) > 0;) {
        XXH3_128bits_update(state, block, size);
    }
    lw_status status =
        ferror(file) ? LW_FAIL(error, LW_ERROR_IO, "%s: %s", path, strerror(errno)) : LW_OK;
    fclose(file);
    return status;
}

lw_status lw_network_hash(const lw_network *network, lw_hash_text *hash, lw_error *error) {
    *hash = (lw_hash_text){0};
    if (lw_network_file_count(network) == 0) {
        return LW_OK;
    }
    XXH3_state_t *state = XXH3_createState();
    if (state == NULL) {
        return LW_NO_MEMORY(error);
    }
    XXH3_128bits_reset(state);
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < lw_network_file_count(network); i++) {
        status = hash_file(state, lw_network_file(network, i), error);
    }
    *hash = lw_hash_to_text(XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return status;
}

void lw_text_cpu(lw_text *text) {
    size_t before = text->length;
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file != NULL && text->length == before && fgets(line, sizeof line, file) != NULL) {
        const char *value = strstr(line, ": ");
        if (value != NULL && strncmp(line, "model name", strlen("model name")) == 0) {
            lw_text_append_bytes(text, value + 2, strcspn(value + 2, "\n"));
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    struct utsname system;
    if (text->length == before && uname(&system) == 0) {
        lw_text_append(text, system.machine);
    }
}
