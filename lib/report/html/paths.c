/* Keeping the folders of a user's machine out of a page, which is meant to be passed on. */
#include "report/html/page.h"

#include <string.h>
#include <sys/stat.h>

static const char openers[] = " \t\n\"'`([{<=,:;";
static const char closers[] = " \t\n\"'`)]}>,:;";

const char *lw_page_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* A folder's name may have spaces, so a path goes on while the next word has a slash inside. */
static size_t word_length(const char *start) {
    size_t length = strcspn(start, closers);
    while (start[length] == ' ') {
        const char *next = start + length + 1;
        size_t more = strcspn(next, closers);
        if (next[0] == '/' || memchr(next, '/', more) == NULL) {
            break;
        }
        length += 1 + more;
    }
    return length;
}

/* Exporters call layers "/encoder/layer.0/Add", so a path is told by its first folder. That may be
 * on the machine that recorded a run, or that exported a model. */
static bool is_path(const lw_page *page, const char *word, lw_text *root) {
    lw_text_clear(root);
    lw_text_append_bytes(root, word, strcspn(word + 1, "/") + 2);
    const char *folder = lw_text_string(root);
    struct stat found;
    bool is_rooted = strcmp(folder, "/home/") == 0 || strcmp(folder, "/Users/") == 0 ||
                     stat(folder, &found) == 0;
    bool is_name = false;
    for (size_t i = 0; i < page->model_count; i++) {
        const lw_page_model *model = &page->models[i];
        is_rooted |= strncmp(model->path, folder, root->length) == 0;
        is_name |= lw_network_find_layer(model->network, word) != NULL ||
                   lw_network_find_tensor(model->network, word) != NULL;
    }
    return is_rooted && !is_name;
}

/* The length of a model's own folder, if `next` starts with it. */
static size_t known_folder(const lw_page *page, const char *next) {
    size_t longest = 0;
    for (size_t i = 0; i < page->model_count; i++) {
        const char *path = page->models[i].path;
        size_t length = (size_t)(lw_page_file_name(path) - path);
        longest = length > longest && strncmp(next, path, length) == 0 ? length : longest;
    }
    return longest > 0 ? longest - 1 : 0;
}

void lw_page_hide_paths(const lw_page *page, lw_text *text, const char *prose) {
    lw_text word = {0};
    lw_text root = {0};
    for (const char *next = prose; *next != '\0';) {
        if (*next != '/' || (next > prose && strchr(openers, next[-1]) == NULL)) {
            lw_text_append_bytes(text, next++, 1);
            continue;
        }
        size_t known = known_folder(page, next);
        size_t length = known + word_length(next + known);
        lw_text_clear(&word);
        lw_text_append_bytes(&word, next, length);
        const char *whole = lw_text_string(&word);
        bool hides = lw_page_file_name(whole) > whole + 1 && is_path(page, whole, &root);
        lw_text_append(text, hides ? lw_page_file_name(whole) : whole);
        next += length;
    }
    text->failed |= word.failed || root.failed;
    lw_text_free(&word);
    lw_text_free(&root);
}

json_t *lw_page_prose(const lw_page *page, const char *prose) {
    lw_text text = {0};
    lw_page_hide_paths(page, &text, prose != NULL ? prose : "");
    json_t *string = lw_page_text(&text, SIZE_MAX);
    lw_text_free(&text);
    return string;
}
