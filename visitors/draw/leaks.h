/* Graphviz and fontconfig do not free all that they allocate; those leaks are not ours to report.
 */
#ifndef LW_VISITORS_DRAW_LEAKS_H
#define LW_VISITORS_DRAW_LEAKS_H

#ifdef LW_SANITISED
#include <sanitizer/lsan_interface.h>
#define LW_IGNORE_LEAKS() __lsan_disable()
#define LW_NOTICE_LEAKS() __lsan_enable()
#else
#define LW_IGNORE_LEAKS()
#define LW_NOTICE_LEAKS()
#endif

#endif
