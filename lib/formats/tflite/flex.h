/* The options of custom operators, which are mostly a FlexBuffers map. */
#ifndef LW_FORMATS_TFLITE_FLEX_H
#define LW_FORMATS_TFLITE_FLEX_H

#include "base/mapping.h"

#include <stdbool.h>

typedef struct tflite_flex_entry {
    const char *key; /* Borrowed from the bytes. */
    bool is_number;  /* Or a bool. */
    double number;
} tflite_flex_entry;

/* False if the bytes are no map, or it has no entry at this index. */
bool tflite_flex_entry_at(lw_bytes bytes, size_t index, tflite_flex_entry *entry);
double tflite_flex_number(lw_bytes bytes, const char *key, double fallback);

#endif
