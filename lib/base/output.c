/* Writing a file under a temporary name and renaming it into place. */
#include <layerwalk/output.h>

#include "base/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void release(lw_output *output) {
    free(output->path);
    free(output->temporary_path);
    *output = (lw_output){0};
}

static FILE *create_temporary(lw_output *output) {
    for (unsigned attempt = 0;; attempt++) {
        free(output->temporary_path);
        if (asprintf(&output->temporary_path, "%s.%d-%u.part", output->path, getpid(), attempt) <
            0) {
            output->temporary_path = NULL;
            return NULL;
        }
        FILE *stream = fopen(output->temporary_path, "wbxe");
        if (stream != NULL || errno != EEXIST) {
            return stream;
        }
    }
}

lw_status lw_output_open(lw_output *output, const char *path, lw_error *error) {
    if (lw_is_database(path)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is a database; choose another output", path);
    }
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    bool is_file = exists && S_ISREG(existing.st_mode);
    /* A symbolic link keeps pointing at the file, which is what gets replaced. */
    *output = (lw_output){.path = is_file ? realpath(path, NULL) : strdup(path)};
    if (output->path != NULL) {
        output->stream = exists && !is_file ? fopen(path, "wbe") : create_temporary(output);
    }
    if (output->stream == NULL) {
        lw_error_set(error, LW_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
        release(output);
        return LW_ERROR_IO;
    }
    if (is_file) {
        fchmod(fileno(output->stream), existing.st_mode & ACCESSPERMS);
    }
    return LW_OK;
}

lw_status lw_output_close(lw_output *output, lw_status outcome, lw_error *error) {
    bool written = ferror(output->stream) == 0;
    written = fclose(output->stream) == 0 && written;
    if (outcome == LW_OK && written && output->temporary_path != NULL) {
        written = rename(output->temporary_path, output->path) == 0;
    }
    if (outcome == LW_OK && !written) {
        outcome = LW_FAIL(error, LW_ERROR_IO, "cannot write %s: %s", output->path, strerror(errno));
    }
    if (outcome != LW_OK && output->temporary_path != NULL) {
        unlink(output->temporary_path);
    }
    release(output);
    return outcome;
}

bool lw_same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool lw_is_database(const char *path) {
    static const char magic[] = "SQLite format 3";
    struct stat status;
    lw_bytes file = {0};
    /* Even opening a pipe would be noticed at its other end. */
    bool is_database = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                       lw_file_map(path, &file, NULL) == LW_OK && file.size >= sizeof magic &&
                       memcmp(file.data, magic, sizeof magic) == 0;
    lw_file_unmap(&file);
    return is_database;
}
