/* libzip does not tell where an entry's data lies. So it reads the mapped file through a source of
 * ours, which sees where it looks for an entry's first byte. */
#include "formats/pytorch/archive.h"

#include <layerwalk/text.h>

#include <string.h>

enum {
    MOST_DEFLATION = 1032, /* No deflated stream grows by more. */
};

static zip_int64_t give_bytes(lw_torch_archive *self, void *buffer, zip_uint64_t wanted) {
    uint64_t left = self->file.size - self->position;
    uint64_t count = wanted < left ? wanted : left;
    memcpy(buffer, self->file.data + self->position, count);
    self->last_read = self->position;
    self->position += count;
    return (zip_int64_t)count;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    lw_torch_archive *self = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return give_bytes(self, data, size);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)self->position;
    case ZIP_SOURCE_SEEK: {
        zip_int64_t position = zip_source_seek_compute_offset(self->position, self->file.size, data,
                                                              size, &self->problem);
        self->position = position >= 0 ? (uint64_t)position : self->position;
        return position >= 0 ? 0 : -1;
    }
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = self->file.size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&self->problem, data, size);
    default:
        return 0;
    }
}

static lw_status open_zip(lw_torch_archive *self, lw_error *error) {
    zip_error_t problem;
    zip_error_init(&problem);
    zip_source_t *source = zip_source_function_create(serve, self, &problem);
    self->zip = source != NULL ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
    if (self->zip == NULL) {
        zip_source_free(source);
        lw_error_set(error, LW_ERROR_FORMAT, "it is a zip archive that is cut short or damaged: %s",
                     zip_error_strerror(&problem));
    }
    zip_error_fini(&problem);
    return self->zip != NULL ? LW_OK : LW_ERROR_FORMAT;
}

/* If an entry is FOLDER/models/NAME.json, where its NAME starts; otherwise NULL. */
static const char *name_of_program(const char *entry) {
    static const char models[] = "/models/";
    const char *slash = strchr(entry, '/');
    const char *dot = strrchr(entry, '.');
    bool is_program = slash != NULL && strncmp(slash, models, strlen(models)) == 0 && dot != NULL &&
                      dot > slash && strcmp(dot, ".json") == 0;
    return is_program ? slash + strlen(models) : NULL;
}

static lw_status explain_other_archive(lw_torch_archive *self, lw_error *error) {
    static const struct {
        const char *part; /* Of some entry's name. */
        const char *explanation;
    } others[] = {
        {"data/aotinductor/", "a package of AOTInductor, which holds machine code and no graph"},
        {"serialized_exported_program.json",
         "a .pt2 file of an old PyTorch, whose weights are pickled; save it with a current one"},
        {"constants.pkl", "a TorchScript archive; save the module with torch.export.save"},
        {"data.pkl", "a PyTorch checkpoint, which is a pickle and holds no graph; save the module "
                     "with torch.export.save"},
        {"", "a zip archive without a PyTorch program, such as an .npz file"},
    };
    size_t best = LW_COUNT(others) - 1;
    for (zip_int64_t i = 0; i < zip_get_num_entries(self->zip, 0); i++) {
        const char *entry = zip_get_name(self->zip, (zip_uint64_t)i, 0);
        for (size_t k = 0; entry != NULL && k < best; k++) {
            best = strstr(entry, others[k].part) != NULL ? k : best;
        }
    }
    return LW_FAIL(error, LW_ERROR_FORMAT, "not a model that Layerwalk reads: it is %s",
                   others[best].explanation);
}

static lw_status find_program(lw_torch_archive *self, lw_error *error) {
    for (zip_int64_t i = 0; i < zip_get_num_entries(self->zip, 0); i++) {
        const char *entry = zip_get_name(self->zip, (zip_uint64_t)i, 0);
        const char *name = entry != NULL ? name_of_program(entry) : NULL;
        if (name == NULL) {
            continue;
        }
        if (self->model != NULL) {
            return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                           "it holds several programs; save one with torch.export.save");
        }
        self->folder = lw_arena_substring(self->arena, entry, strcspn(entry, "/") + 1);
        self->model = lw_arena_substring(self->arena, name, strlen(name) - strlen(".json"));
        if (self->folder == NULL || self->model == NULL) {
            return LW_NO_MEMORY(error);
        }
    }
    return self->model != NULL ? LW_OK : explain_other_archive(self, error);
}

lw_status lw_torch_archive_open(lw_torch_archive *self, lw_bytes file, lw_arena *arena,
                                lw_error *error) {
    *self = (lw_torch_archive){.file = file, .arena = arena};
    zip_error_init(&self->problem);
    LW_TRY(open_zip(self, error));
    return find_program(self, error);
}

void lw_torch_archive_close(lw_torch_archive *self) {
    if (self->zip != NULL) {
        zip_discard(self->zip);
    }
    zip_error_fini(&self->problem);
}

static bool describe(lw_torch_archive *self, const char *name, zip_stat_t *entry) {
    lw_text path = {0};
    lw_text_format(&path, "%s%s", self->folder, name);
    bool is_there = zip_stat(self->zip, lw_text_string(&path), 0, entry) == 0;
    lw_text_free(&path);
    return is_there;
}

bool lw_torch_archive_has(lw_torch_archive *self, const char *name) {
    zip_stat_t entry;
    return describe(self, name, &entry);
}

static bool locate(lw_torch_archive *self, zip_file_t *opened, lw_bytes *bytes) {
    uint8_t first = 0;
    if (zip_fread(opened, &first, 1) != 1 || bytes->size > self->file.size - self->last_read) {
        return false;
    }
    bytes->data = self->file.data + self->last_read;
    return true;
}

static bool unpack(lw_torch_archive *self, zip_file_t *opened, lw_bytes *bytes) {
    bool is_possible = bytes->size / MOST_DEFLATION <= self->file.size;
    uint8_t *data = is_possible ? lw_arena_reserve(self->arena, bytes->size + 1) : NULL;
    bytes->data = data;
    return data != NULL && zip_fread(opened, data, bytes->size + 1) == (zip_int64_t)bytes->size;
}

lw_status lw_torch_archive_read(lw_torch_archive *self, const char *name, lw_bytes *bytes,
                                lw_error *error) {
    zip_stat_t entry;
    if (!describe(self, name, &entry)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the archive has no entry \"%s\"", name);
    }
    *bytes = (lw_bytes){self->file.data, entry.size};
    if (entry.size == 0) {
        return LW_OK;
    }
    zip_file_t *opened = zip_fopen_index(self->zip, entry.index, 0);
    if (opened == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "entry \"%s\" cannot be read: %s", name,
                       zip_strerror(self->zip));
    }
    bool is_whole = (entry.comp_method == ZIP_CM_STORE ? locate : unpack)(self, opened, bytes);
    zip_fclose(opened);
    return is_whole ? LW_OK : LW_FAIL(error, LW_ERROR_FORMAT, "entry \"%s\" is damaged", name);
}

lw_status lw_torch_archive_read_json(lw_torch_archive *self, const char *name, json_t **document,
                                     lw_error *error) {
    lw_bytes text;
    LW_TRY(lw_torch_archive_read(self, name, &text, error));
    json_error_t problem;
    *document = json_loadb((const char *)text.data, text.size, 0, &problem);
    if (*document == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "entry \"%s\" is damaged at byte %d: %s", name,
                       problem.position, problem.text);
    }
    return LW_OK;
}
