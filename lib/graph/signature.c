/* Reading signatures, and checking a layer's connections against them. */
#include "graph/signature.h"

#include <string.h>

lw_slot lw_signature_slot(const char *signature, size_t index) {
    for (const char *word = signature;; index--) {
        size_t length = strcspn(word, "?. ");
        lw_slot slot = {word, length, word[length] == '?', word[length] == '.'};
        if (index == 0 || length == 0 || slot.repeats) {
            return slot;
        }
        word += strcspn(word, " ");
        word += strspn(word, " ");
    }
}

size_t lw_given_count(lw_names names) {
    size_t count = names.count;
    while (count > 0 && !lw_name_is_given(names.values[count - 1])) {
        count--;
    }
    return count;
}

bool lw_signature_has_room(const char *signature, lw_names names) {
    size_t count = lw_given_count(names);
    return count == 0 || lw_signature_slot(signature, count - 1).name_length > 0;
}

lw_status lw_signature_check(const char *signature, lw_names names, const char *what,
                             lw_error *error) {
    for (size_t i = 0;; i++) {
        lw_slot slot = lw_signature_slot(signature, i);
        bool given = i < names.count && lw_name_is_given(names.values[i]);
        if (slot.repeats || (slot.name_length == 0 && i >= names.count)) {
            return LW_OK;
        }
        if (slot.name_length == 0 && given) {
            return LW_FAIL(error, LW_ERROR_INVALID, "too many %ss: %zu given for \"%s\"", what,
                           names.count, signature);
        }
        if (slot.name_length > 0 && !slot.optional && !given) {
            return LW_FAIL(error, LW_ERROR_INVALID, "the %s \"%.*s\" is missing", what,
                           (int)slot.name_length, slot.name);
        }
    }
}
