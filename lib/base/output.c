/* Writing a file under a temporary name and renaming it into place. */
#include <layerwalk/output.h>

#include "base/mapping.h"
#include "base/sweeper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void release(lw_output *output) {
    lw_sweeper_dismiss(output->sweeper);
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
        if (stream != NULL) {
            output->sweeper = lw_sweeper_for_path(output->temporary_path);
        }
        if (stream != NULL || errno != EEXIST) {
            return stream;
        }
    }
}

/* /dev/stdout may lead to a plain file. To replace that file would lose what else is written to it.
 */
static int standard_stream_at(const struct stat *file) {
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat stream;
        if (fstat(descriptor, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino) {
            return descriptor;
        }
    }
    return -1;
}

/* `existing` is NULL for a new file. Sets errno on failure. */
static FILE *open_stream(lw_output *output, const struct stat *existing) {
    if (existing == NULL) {
        return create_temporary(output);
    }
    if (!S_ISREG(existing->st_mode)) {
        return fopen(output->path, "wbe");
    }
    int standard = standard_stream_at(existing);
    if (standard >= 0) {
        int copy = fcntl(standard, F_DUPFD_CLOEXEC, 0);
        return copy >= 0 ? fdopen(copy, "wb") : NULL;
    }
    /* A symbolic link keeps pointing at the file, which is what gets replaced. */
    char *target = realpath(output->path, NULL);
    free(output->path);
    output->path = target;
    FILE *stream = target != NULL && access(target, W_OK) == 0 ? create_temporary(output) : NULL;
    if (stream != NULL) {
        fchmod(fileno(stream), existing->st_mode & ACCESSPERMS);
    }
    return stream;
}

lw_status lw_output_open(lw_output *output, const char *path, lw_error *error) {
    path = strcmp(path, "-") == 0 ? "/dev/stdout" : path;
    if (lw_is_database(path)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is a database; choose another output", path);
    }
    struct stat existing;
    *output = (lw_output){.path = strdup(path)};
    if (output->path != NULL) {
        output->stream = open_stream(output, stat(path, &existing) == 0 ? &existing : NULL);
    }
    if (output->stream == NULL) {
        lw_error_set(error, LW_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
        release(output);
        return LW_ERROR_IO;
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
    return lw_file_starts_with(path, magic, sizeof magic);
}
