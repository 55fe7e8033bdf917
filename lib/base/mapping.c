/* Mapping a file into memory. */
#include "base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static lw_status map_descriptor(int file, lw_bytes *bytes, lw_error *error) {
    struct stat status;
    if (fstat(file, &status) != 0) {
        return LW_FAIL(error, LW_ERROR_IO, "%s", strerror(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        return LW_FAIL(error, LW_ERROR_IO, "it is a %s, not a file",
                       S_ISDIR(status.st_mode) ? "directory" : "pipe or a device");
    }
    if (status.st_size == 0) {
        return LW_OK;
    }
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot map the file: %s", strerror(errno));
    }
    *bytes = (lw_bytes){data, (size_t)status.st_size};
    return LW_OK;
}

lw_status lw_file_map(const char *path, lw_bytes *bytes, lw_error *error) {
    *bytes = (lw_bytes){0};
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return LW_FAIL(error, LW_ERROR_IO, "%s", strerror(errno));
    }
    lw_status status = map_descriptor(file, bytes, error);
    close(file);
    return status;
}

void lw_file_unmap(lw_bytes *bytes) {
    if (bytes->size > 0) {
        munmap((void *)bytes->data, bytes->size);
    }
    *bytes = (lw_bytes){0};
}
