/* Keeping arrays in the scratch folder. This is part of a runner's process. */
#include "backends/runner/child/kept.h"

#include <errno.h>
#include <string.h>

static lw_status file_failed(const lw_kept *self) {
    return LW_FAIL(self->server->error, LW_ERROR_IO, "cannot keep the outputs in %s: %s",
                   self->server->scratch, strerror(errno));
}

lw_status lw_kept_open(lw_kept *self, lw_server *server) {
    const char *path = lw_arena_format(&server->arena, "%s/outputs", server->scratch);
    if (path == NULL) {
        return LW_NO_MEMORY(server->error);
    }
    *self = (lw_kept){server, fopen(path, "w+be")};
    return self->file != NULL ? LW_OK : file_failed(self);
}

lw_status lw_kept_put(lw_kept *self, const lw_array *array) {
    size_t bytes = lw_array_bytes(array);
    bool written = fwrite(array, sizeof *array, 1, self->file) == 1 &&
                   (bytes == 0 || fwrite(array->data, bytes, 1, self->file) == 1);
    return written ? LW_OK : file_failed(self);
}

lw_status lw_kept_rewind(lw_kept *self) {
    return fseek(self->file, 0, SEEK_SET) == 0 ? LW_OK : file_failed(self);
}

lw_status lw_kept_take(lw_kept *self, lw_array *array) {
    if (fread(array, sizeof *array, 1, self->file) != 1) {
        return file_failed(self);
    }
    array->data = NULL;
    if (array->dtype == LW_DTYPE_UNKNOWN) {
        return LW_OK;
    }
    LW_TRY(lw_array_allocate(array, self->server->error));
    size_t bytes = lw_array_bytes(array);
    if (fread(array->data, 1, bytes, self->file) != bytes) {
        lw_status status = file_failed(self);
        lw_array_free(array);
        return status;
    }
    return LW_OK;
}

void lw_kept_close(lw_kept *self) {
    if (self->file != NULL) {
        fclose(self->file);
    }
    *self = (lw_kept){0};
}

bool lw_same_bits(const lw_array *a, const lw_array *b) {
    size_t bytes = lw_array_bytes(a);
    return a->dtype == b->dtype && lw_shape_equal(&a->shape, &b->shape) &&
           (bytes == 0 || a->dtype == LW_DTYPE_UNKNOWN || memcmp(a->data, b->data, bytes) == 0);
}
