/* Finding the valid name that a misspelt one was most likely meant to be. */
#include "nearest.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_NAME = 63,
    EDIT = 4,   /* The cost of a letter that is changed, added or dropped, */
    ENDING = 1, /* and of one that only lengthens a word, as in "convolution" for "conv". */
    SHORTEST_STEM = 4,
};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t distance_between(const char *given, const char *name) {
    size_t given_length = strnlen(given, LONGEST_NAME);
    size_t length = strnlen(name, LONGEST_NAME);
    size_t shorter = least(given_length, length);
    if (shorter >= SHORTEST_STEM && strncasecmp(given, name, shorter) == 0) {
        return (given_length + length - 2 * shorter) * ENDING;
    }
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (size_t i = 1; i <= given_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (tolower((unsigned char)given[i - 1]) != name[j - 1]);
            diagonal = row[j];
            row[j] = least(changed, least(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[length] * EDIT;
    /* "MaxPool" is a pool. */
    return shorter >= SHORTEST_STEM && strcasestr(given, name) != NULL
               ? least(distance, EDIT + (given_length - length) * ENDING)
               : distance;
}

void lw_offer_name(lw_nearest_name *nearest, const char *name) {
    size_t distance = distance_between(nearest->given, name);
    if (nearest->name == NULL || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}
