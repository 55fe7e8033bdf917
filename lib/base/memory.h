/* How much memory there is to use. */
#ifndef LW_BASE_MEMORY_H
#define LW_BASE_MEMORY_H

#include <layerwalk/error.h>

#include <stddef.h>

/* Fails with LW_ERROR_LIMIT unless that many bytes fit into the machine, the process's control
 * group and its address space. Linux would grant them, and kill the process when it used them. */
LW_MUST_USE lw_status lw_require_memory(size_t bytes, const char *what, lw_error *error);

/* Gives `block` back. If it is large, the system is asked to back it with huge pages: touching it
 * would otherwise cost a fault for every 4 KiB, which is more than most kernels do. */
void *lw_prefer_huge_pages(void *block, size_t bytes);

#endif
