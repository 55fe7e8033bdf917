/* The least of the limits on this process's memory. */
#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static size_t lower_to_file(size_t limit, const char *path) {
    char line[32] = "";
    FILE *file = fopen(path, "re");
    size_t stated =
        file != NULL && fgets(line, sizeof line, file) != NULL ? strtoull(line, NULL, 10) : 0;
    if (file != NULL) {
        fclose(file);
    }
    return stated > 0 && stated < limit ? stated : limit;
}

static size_t memory_limit(void) {
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < limit) {
        limit = space.rlim_cur;
    }
    /* A container sees its own group here. */
    limit = lower_to_file(limit, "/sys/fs/cgroup/memory.max");
    return lower_to_file(limit, "/sys/fs/cgroup/memory/memory.limit_in_bytes");
}

lw_status lw_require_memory(size_t bytes, const char *what, lw_error *error) {
    const size_t surely_fits = (size_t)1 << 27;
    size_t limit = bytes > surely_fits ? memory_limit() : SIZE_MAX;
    if (bytes > limit) {
        return LW_FAIL(
            error, LW_ERROR_LIMIT,
            "%s would take %zu MiB; the limit is the %zu MiB of memory that this process may use",
            what, bytes >> 20, limit >> 20);
    }
    return LW_OK;
}

void *lw_prefer_huge_pages(void *block, size_t bytes) {
    const size_t large = (size_t)4 << 20;
    if (block != NULL && bytes >= large) {
        size_t skipped = -(uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)block + skipped, bytes - skipped, MADV_HUGEPAGE);
    }
    return block;
}
