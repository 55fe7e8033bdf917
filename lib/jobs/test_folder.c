/* Writing a folder whole or not at all, and the test data in it. */
#include "jobs/test_folder.h"

#include "backends/runner/host/scratch.h"
#include "base/sweeper.h"

#include <layerwalk/export.h>

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static lw_status refuse_folder(const char *folder, int cause, lw_error *error) {
    return LW_FAIL(error, LW_ERROR_IO,
                   "cannot write %s, which must be a new or an empty folder: %s", folder,
                   strerror(cause));
}

lw_status lw_require_empty_folder(const char *folder, lw_error *error) {
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return errno == ENOTDIR ? refuse_folder(folder, errno, error) : LW_OK;
    }
    bool is_empty = true;
    for (const struct dirent *entry = NULL; is_empty && (entry = readdir(listing)) != NULL;) {
        is_empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    }
    closedir(listing);
    return is_empty ? LW_OK : refuse_folder(folder, ENOTEMPTY, error);
}

lw_status lw_fill_folder(const char *folder,
                         lw_status (*fill)(void *self, const char *temporary, lw_error *error),
                         void *self, lw_error *error) {
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/') {
        length--;
    }
    char *temporary = NULL;
    if (asprintf(&temporary, "%.*s.%d.part", (int)length, folder, getpid()) < 0) {
        return LW_NO_MEMORY(error);
    }
    if (mkdir(temporary, ACCESSPERMS) != 0) {
        lw_error_set(error, LW_ERROR_IO, "cannot create %s: %s", folder, strerror(errno));
        free(temporary);
        return LW_ERROR_IO;
    }
    lw_sweeper *sweeper = lw_sweeper_for_path(temporary);
    lw_status status = fill(self, temporary, error);
    /* This replaces an empty folder, and nothing else. */
    if (status == LW_OK && rename(temporary, folder) != 0) {
        status = refuse_folder(folder, errno, error);
    }
    if (status != LW_OK) {
        lw_scratch_remove(temporary);
    }
    lw_sweeper_dismiss(sweeper);
    free(temporary);
    return status;
}

static lw_status write_arrays(const char *folder, const char *port, const lw_value *values,
                              size_t count, lw_error *error) {
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < count; i++) {
        char *path = NULL;
        if (asprintf(&path, "%s/%s_%zu.pb", folder, port, i) < 0) {
            return LW_NO_MEMORY(error);
        }
        status = lw_export_array(lw_tensor_name(values[i].tensor), &values[i].array, path, error);
        free(path);
    }
    return status;
}

static lw_status write_sample(void *folder, const lw_sample *sample, lw_error *error) {
    if (mkdir(folder, ACCESSPERMS) != 0) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot create %s: %s", (char *)folder, strerror(errno));
    }
    LW_TRY(write_arrays(folder, "input", sample->inputs, sample->input_count, error));
    return write_arrays(folder, "output", sample->outputs, sample->output_count, error);
}

lw_status lw_write_test_data(const lw_network *network, const lw_feed *feed, const char *folder,
                             lw_error *error) {
    char *path = NULL;
    if (asprintf(&path, "%s/test_data_set_0", folder) < 0) {
        return LW_NO_MEMORY(error);
    }
    lw_status status =
        lw_run(network, "reference", feed, &(lw_visitor){.end_sample = write_sample}, path, error);
    free(path);
    return status;
}
