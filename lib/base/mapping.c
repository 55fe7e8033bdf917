/* Mapping a file into memory. */
#include "base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef LW_SANITISED
#include <sanitizer/asan_interface.h>
#endif

/* ASan does not know where in its last page a file ends. */
static void guard_end(lw_bytes bytes, bool is_guarded) {
#ifdef LW_SANITISED
    size_t rest = -bytes.size % (size_t)getpagesize();
    (is_guarded ? __asan_poison_memory_region
                : __asan_unpoison_memory_region)(bytes.data + bytes.size, rest);
#else
    (void)bytes;
    (void)is_guarded;
#endif
}

/* The page cache may hold a file in blocks of 2 MiB, and Linux maps a whole block at its first use
 * if the address is aligned to it. Reading a weight's header would then make the weight resident.
 * So the file goes one page into a reserved range, which Linux does align. */
static void *map_off_alignment(int file, size_t size) {
    size_t page = (size_t)getpagesize();
    uint8_t *reserved = mmap(NULL, page + size, PROT_NONE, MAP_PRIVATE, file, 0);
    if (reserved == MAP_FAILED) {
        return MAP_FAILED;
    }
    void *data = mmap(reserved + page, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);
    munmap(reserved, data != MAP_FAILED ? page : page + size);
    return data;
}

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
    void *data = map_off_alignment(file, (size_t)status.st_size);
    if (data == MAP_FAILED) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot map the file: %s", strerror(errno));
    }
    *bytes = (lw_bytes){data, (size_t)status.st_size};
    guard_end(*bytes, true);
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
        guard_end(*bytes, false);
        munmap((void *)bytes->data, bytes->size);
    }
    *bytes = (lw_bytes){0};
}

bool lw_file_starts_with(const char *path, const char *magic, size_t size) {
    struct stat status;
    /* Even opening a pipe would be noticed at its other end. */
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (file == NULL) {
        return false;
    }
    size_t matched = 0;
    while (matched < size && getc(file) == (unsigned char)magic[matched]) {
        matched++;
    }
    fclose(file);
    return matched == size;
}

lw_bytes lw_without_byte_order_mark(lw_bytes text) {
    bool has_mark = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0;
    return has_mark ? (lw_bytes){text.data + 3, text.size - 3} : text;
}

bool lw_same_bytes(lw_bytes a, lw_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool lw_bytes_equal(lw_bytes bytes, const char *string) {
    return lw_same_bytes(bytes, (lw_bytes){(const uint8_t *)string, strlen(string)});
}
