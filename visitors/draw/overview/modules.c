/* The names of groups. The start that the paths of a group's layers share is that of the module
 * which made them all. */
#include "../phrases.h"
#include "overview.h"

#include <string.h>

static void narrow(lw_module *module, lw_module other) {
    if (module->name == NULL || other.name == NULL) {
        *module = module->name != NULL ? *module : other;
        return;
    }
    size_t length = 0;
    while (length < module->length && length < other.length &&
           module->name[length] == other.name[length]) {
        length++;
    }
    module->length = length;
}

/* A layer that has no name of its own is called after a tensor, which may be an output. */
static bool tells_module(const lw_layer *layer) {
    const lw_tensor *result = lw_layer_output(layer, 0);
    return lw_layer_is_named(layer) || result == NULL || !lw_tensor_is_output(result);
}

void lw_survey_groups(lw_overview *self) {
    for (size_t id = 0; id < lw_network_layer_count(self->plan->network); id++) {
        const lw_layer *layer = lw_network_layer(self->plan->network, id);
        const lw_group *group = lw_group_of(self->grouping, layer);
        if (group == NULL || !lw_is_boxed(self, layer)) {
            continue;
        }
        lw_group_plan *own = lw_plan_of_group(self, group);
        own->layer_count++;
        own->is_pinned |= self->pins != NULL && self->pins[id];
        if (tells_module(layer)) {
            const char *path = lw_layer_path(layer);
            bool is_python = strcmp(path, lw_layer_name(layer)) != 0;
            narrow(&own->module, (lw_module){path, strlen(path), is_python});
        }
    }
    for (size_t id = 0; id < lw_grouping_count(self->grouping); id++) {
        const lw_group *parent = lw_grouping_group(self->grouping, id)->parent;
        if (parent != NULL) {
            lw_group_plan *outer = lw_plan_of_group(self, parent);
            outer->layer_count += self->groups[id].layer_count;
            outer->is_pinned |= self->groups[id].is_pinned;
            narrow(&outer->module, self->groups[id].module);
        }
    }
}

/* The whole parts of the path, with the separator after them. Dots count if it has no slash. */
static size_t path_length(lw_module module) {
    char separator = module.name != NULL && strchr(module.name, '/') != NULL ? '/' : '.';
    size_t length = module.name != NULL ? module.length : 0;
    while (length > 0 && module.name[length - 1] != separator) {
        length--;
    }
    return length;
}

/* Leaves out what all layers share. PyTorch writes "layer1/layer1.0" for the module "layer1.0". */
static void append_path(lw_text *text, const lw_overview *self, const lw_group *group) {
    lw_module module = lw_plan_of_group(self, group)->module;
    size_t end = path_length(module);
    size_t start = path_length(lw_plan_of_group(self, lw_grouping_root(self->grouping))->module);
    for (const char *separator = ""; start < end;) {
        const char *part = module.name + start;
        size_t length = strcspn(part, "/");
        length = length < end - 1 - start ? length : end - 1 - start;
        start += length + 1;
        bool is_echoed = start + length < end && strncmp(part, part + length + 1, length) == 0 &&
                         part[2 * length + 1] == '.';
        if (length > 0 && !is_echoed) {
            lw_text_append(text, separator);
            lw_text_append_bytes(text, part, length);
            separator = "/";
        }
    }
}

void lw_text_module(lw_text *text, const lw_overview *self, const lw_group *group) {
    lw_text ends[2] = {{0}, {0}};
    if (group->idiom == LW_IDIOM_REPEAT || group->idiom == LW_IDIOM_STAGE) {
        append_path(&ends[0], self, group->children[0]);
        append_path(&ends[1], self, group->children[group->child_count - 1]);
    }
    /* One block may have all its layers in a module of its own. */
    size_t shared = 0;
    while (shared < ends[0].length && shared < ends[1].length &&
           ends[0].data[shared] == ends[1].data[shared]) {
        shared++;
    }
    for (size_t i = 0; i < LW_COUNT(ends) && ends[i].length > 0; i++) {
        ends[i].length = shared + strcspn(ends[i].data + shared, "/");
        ends[i].data[ends[i].length] = '\0';
    }
    const char *first = lw_text_string(&ends[0]);
    const char *last = lw_text_string(&ends[1]);
    size_t start = text->length;
    if (strcmp(first, last) == 0 || !lw_text_range(text, first, last, true)) {
        append_path(text, self, group);
    }
    bool is_python = lw_plan_of_group(self, group)->module.is_python;
    for (size_t i = start; is_python && i < text->length; i++) {
        if (text->data[i] == '/') {
            text->data[i] = '.';
        }
    }
    text->failed |= ends[0].failed || ends[1].failed;
    lw_text_free(&ends[0]);
    lw_text_free(&ends[1]);
}

static lw_module outermost_of(const lw_overview *self, size_t id) {
    const char *name = lw_layer_path(lw_network_layer(self->plan->network, id));
    lw_module root = lw_plan_of_group(self, lw_grouping_root(self->grouping))->module;
    size_t start = path_length(root);
    name += start > 0 && strncmp(name, root.name, start) == 0 ? start : 0;
    name += strspn(name, "/");
    size_t length = strcspn(name, "/");
    return (lw_module){.name = name, .length = name[length] == '/' ? length : 0};
}

static bool are_same(lw_module a, lw_module b) {
    return a.length == b.length && memcmp(a.name, b.name, a.length) == 0;
}

/* Boyer and Moore's vote finds the only module that can have a majority. */
void lw_text_main_module(lw_text *text, const lw_overview *self, const lw_box *box) {
    const size_t *ids = box->members.items;
    lw_module leader = {.name = ""};
    size_t votes = 0;
    for (size_t i = 0; i < box->members.count; i++) {
        lw_module own = outermost_of(self, ids[i]);
        leader = votes == 0 ? own : leader;
        votes = are_same(own, leader) ? votes + 1 : votes - 1;
    }
    votes = 0;
    for (size_t i = 0; i < box->members.count; i++) {
        votes += are_same(outermost_of(self, ids[i]), leader);
    }
    if (leader.length > 0 && 3 * votes >= 2 * box->members.count) {
        lw_text_append(text, "mostly ");
        lw_text_append_bytes(text, leader.name, leader.length);
    }
}
