/* Writing a run's values as an .npz file. The zip library pulls one value at a time. */
#include "trace/npy.h"
#include "trace/recording.h"

#include <layerwalk/output.h>

#include <errno.h>
#include <string.h>
#include <zip.h>

typedef struct dump {
    const lw_recording *recording;
    FILE *stream;
    int write_failure; /* An errno. */
    lw_text header;    /* Of the entry that is open. */
    lw_array array;
    size_t position;
    lw_status status;
    lw_error *error;
} dump;

typedef struct entry {
    dump *owner;
    const lw_recorded_value *value;
} entry;

static lw_status open_entry(dump *self, const lw_recorded_value *value) {
    lw_dtype dtype = lw_dtype_for_numpy(value->dtype);
    self->position = 0;
    lw_npy_header(&self->header, dtype, &value->shape);
    LW_TRY(lw_text_status(&self->header, self->error));
    LW_TRY(lw_recording_read(self->recording, value, &self->array, self->error));
    if (dtype == value->dtype) {
        return LW_OK;
    }
    lw_array stored = self->array;
    lw_status status = lw_array_convert(&stored, dtype, &self->array, self->error);
    lw_array_free(&stored);
    return status;
}

static zip_int64_t read_entry(dump *self, void *buffer, size_t room) {
    bool in_header = self->position < self->header.length;
    size_t offset = in_header ? self->position : self->position - self->header.length;
    size_t rest = (in_header ? self->header.length : lw_array_bytes(&self->array)) - offset;
    size_t size = rest < room ? rest : room;
    memcpy(buffer, (in_header ? self->header.data : (char *)self->array.data) + offset, size);
    self->position += size;
    return (zip_int64_t)size;
}

/* The size tells the library whether the entry needs zip64. */
static zip_int64_t describe_entry(const lw_recorded_value *value, zip_stat_t *description) {
    lw_array array = {lw_dtype_for_numpy(value->dtype), value->shape, NULL};
    lw_text header = {0};
    lw_npy_header(&header, array.dtype, &array.shape);
    zip_stat_init(description);
    description->size = header.length + lw_array_bytes(&array);
    description->valid = ZIP_STAT_SIZE;
    lw_text_free(&header);
    return sizeof *description;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    const entry *served = context;
    dump *self = served->owner;
    switch (command) {
    case ZIP_SOURCE_OPEN:
        self->status = open_entry(self, served->value);
        return self->status == LW_OK ? 0 : -1;
    case ZIP_SOURCE_READ:
        return read_entry(self, data, size);
    case ZIP_SOURCE_CLOSE:
        lw_array_free(&self->array);
        return 0;
    case ZIP_SOURCE_STAT:
        return describe_entry(served->value, data);
    case ZIP_SOURCE_ERROR:
        memcpy(data, (int[]){ZIP_ER_READ, 0}, 2 * sizeof(int));
        return 2 * sizeof(int);
    case ZIP_SOURCE_FREE:
        return 0;
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    default:
        return -1;
    }
}

static bool add_entry(zip_t *archive, entry *served, lw_text *name) {
    const lw_recorded_value *value = served->value;
    lw_text_clear(name);
    lw_npz_key(name, value->tensor);
    lw_text_format(name, "%s%s.npy", value->iteration[0] != '\0' ? "@" : "", value->iteration);
    zip_source_t *source = zip_source_function(archive, serve, served);
    zip_int64_t index =
        source != NULL ? zip_file_add(archive, lw_text_string(name), source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    /* The earliest date that zip can hold, so that equal runs give equal files. */
    const zip_uint16_t first_of_january_1980 = 0x21;
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, first_of_january_1980, 0) == 0;
}

static zip_int64_t note_failure(dump *self, bool succeeded, zip_int64_t result) {
    self->write_failure = succeeded ? self->write_failure : errno;
    return succeeded ? result : -1;
}

/* The archive itself, which starts empty and goes to the output's stream. */
static zip_int64_t receive(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    dump *self = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_WRITE:
        return note_failure(self, fwrite(data, 1, size, self->stream) == size, (zip_int64_t)size);
    case ZIP_SOURCE_SEEK_WRITE:
        return note_failure(self, fseeko(self->stream, seek->offset, seek->whence) == 0, 0);
    case ZIP_SOURCE_TELL_WRITE:
        return ftello(self->stream);
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        memcpy(data, (int[]){ZIP_ER_WRITE, self->write_failure}, 2 * sizeof(int));
        return 2 * sizeof(int);
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    default:
        return 0;
    }
}

static lw_status write_archive(dump *self, const char *path, entry *entries, size_t count) {
    zip_source_t *sink = zip_source_function_create(receive, self, NULL);
    zip_t *archive = sink != NULL ? zip_open_from_source(sink, ZIP_TRUNCATE, NULL) : NULL;
    if (archive == NULL) {
        zip_source_free(sink);
        return LW_NO_MEMORY(self->error);
    }
    lw_text name = {0};
    bool written = true;
    for (size_t i = 0; written && i < count; i++) {
        written = add_entry(archive, &entries[i], &name) && !name.failed;
    }
    lw_text_free(&name);
    if (written && zip_close(archive) == 0) {
        return LW_OK;
    }
    if (self->status == LW_OK) {
        self->status =
            LW_FAIL(self->error, LW_ERROR_IO, "cannot write %s: %s", path, zip_strerror(archive));
    }
    zip_discard(archive);
    return self->status;
}

static lw_status write_file(dump *self, const char *path, entry *entries, size_t count) {
    lw_output output;
    LW_TRY(lw_output_open(&output, path, self->error));
    self->stream = output.stream;
    lw_status status =
        output.temporary_path != NULL
            ? write_archive(self, path, entries, count)
            : LW_FAIL(self->error, LW_ERROR_IO, "cannot write %s: it is not a plain file", path);
    return lw_output_close(&output, status, self->error);
}

lw_status lw_recording_dump(const lw_recording *recording, size_t sample, const char *path,
                            size_t *count, lw_error *error) {
    if (lw_same_file(path, recording->summary.model_path)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is the model; choose another output", path);
    }
    dump self = {.recording = recording, .error = error};
    lw_list entries = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < recording->values.count; i++) {
        const lw_recorded_value *value = lw_recording_value(recording, i);
        if (value->sample == sample && value->has_elements && !value->requantised &&
            value == lw_recording_find_final(recording, sample, value->tensor, value->iteration)) {
            status = lw_list_push(&entries, &(entry){&self, value}, sizeof(entry), error);
        }
    }
    *count = entries.count;
    if (status == LW_OK && entries.count == 0) {
        status = LW_FAIL(error, LW_ERROR_INVALID, "run \"%s\" has no sample %zu",
                         recording->summary.name, sample);
    }
    if (status == LW_OK) {
        status = write_file(&self, path, entries.items, entries.count);
    }
    lw_list_free(&entries);
    lw_array_free(&self.array);
    lw_text_free(&self.header);
    return status;
}
