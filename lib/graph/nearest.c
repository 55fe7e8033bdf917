/* Finding the valid name that a misspelt one was most likely meant to be. */
#include <layerwalk/nearest.h>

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

static bool is_alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Two neighbours that change places are one edit. */
static size_t count_edits(const char *given, size_t given_length, const char *name, size_t length) {
    size_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= given_length; i++) {
        for (size_t j = 0; j <= length; j++) {
            size_t fewest = i + j;
            if (i > 0 && j > 0) {
                fewest = least(edits[i - 1][j - 1] + !is_alike(given[i - 1], name[j - 1]),
                               least(edits[i - 1][j], edits[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && is_alike(given[i - 1], name[j - 2]) &&
                is_alike(given[i - 2], name[j - 1])) {
                fewest = least(fewest, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = fewest;
        }
    }
    return edits[given_length][length];
}

static size_t distance_between(const char *given, const char *name) {
    /* Long names tend to differ near their ends. */
    while (*given == *name && strnlen(given, LONGEST_NAME + 1) > LONGEST_NAME) {
        given++;
        name++;
    }
    size_t given_length = strnlen(given, LONGEST_NAME);
    size_t length = strnlen(name, LONGEST_NAME);
    size_t shorter = least(given_length, length);
    if (shorter >= SHORTEST_STEM && strncasecmp(given, name, shorter) == 0) {
        return (given_length + length - 2 * shorter) * ENDING;
    }
    size_t distance = count_edits(given, given_length, name, length) * EDIT;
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

void lw_offer_network(lw_nearest_name *nearest, const lw_network *network) {
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        lw_offer_name(nearest, lw_layer_name(layer));
        if (lw_layer_origin(layer)->module[0] != '\0') {
            lw_offer_name(nearest, lw_layer_origin(layer)->module);
        }
    }
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        if (lw_tensor_get_role(tensor) != LW_TENSOR_CONSTANT) {
            lw_offer_name(nearest, lw_tensor_key(tensor));
        }
    }
}

bool lw_is_slip(const lw_nearest_name *nearest) {
    size_t length = strnlen(nearest->given, LONGEST_NAME);
    size_t edits = length < SHORTEST_STEM ? 1 : 2 + length / 8;
    return nearest->name != NULL && nearest->distance <= edits * EDIT;
}

lw_status lw_suggest_nearest(const lw_nearest_name *nearest, lw_error *error) {
    if (error == NULL) {
        return LW_ERROR_INVALID;
    }
    if (lw_is_slip(nearest)) {
        lw_error_set(error, error->status, "%s; did you mean \"%s\"?", error->message,
                     nearest->name);
    }
    return error->status;
}
