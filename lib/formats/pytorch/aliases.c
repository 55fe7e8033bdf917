/* In-place operators. In PyTorch, a write through a view changes the tensor that owns the memory
 * and all its other views, as in `x[:, 0] = 1`. A network's tensors never change, so each of those
 * gets a new one, "x@1", if the program uses it again:
 *
 * - The owner's comes from a layer that writes the elements back. It finds their places by taking
 *   the same view of a tensor that holds 0, 1, 2 and so on.
 * - A view's comes from taking that view of its parent's again. */
#include "formats/pytorch/operator.h"

enum {
    MOST_VIEWS = 64, /* Between a write or a read and the owner. */
};

/* The operators whose results share the memory of their first argument. They are that argument, */
static const char same[] = "aten.alias aten.detach aten.lift_fresh aten.requires_grad "
                           "aten.resolve_conj aten.resolve_neg aten.positive";
/* or are so at inference, */
static const char dropouts[] = "aten.dropout aten.feature_dropout aten.alpha_dropout "
                               "aten.feature_alpha_dropout";
/* or are so if it has the right type and order already, */
static const char conversions[] = "aten.to aten.type_as aten.contiguous";
/* or are a view if its strides allow that, */
static const char reshapes[] = "aten.reshape aten.reshape_as aten.flatten aten.ravel";
/* or are always one. */
static const char views[] =
    "aten.view aten.view_as aten._unsafe_view aten.unflatten aten.squeeze aten.unsqueeze "
    "aten.permute aten.transpose aten.t aten.numpy_T aten.mT aten.mH aten.matrix_H aten.adjoint "
    "aten.movedim aten.moveaxis aten.swapaxes aten.swapdims aten.expand aten.expand_as "
    "aten.broadcast_to aten.slice aten.narrow aten.select aten.split aten.split_with_sizes "
    "aten.chunk aten.tensor_split aten.hsplit aten.vsplit aten.dsplit aten.unbind aten.diagonal "
    "aten.linalg_diagonal aten.unfold aten.as_strided aten.real aten.imag aten.view_as_real "
    "aten.view_as_complex";

static bool is_set(const lw_torch_node *node, const char *names) {
    const lw_torch_argument *flag = lw_torch_argument_of(node, names);
    return flag != NULL && flag->count == 1 && flag->items[0].whole != 0;
}

static bool gives_its_argument(const lw_torch_node *node, const lw_torch_type *given,
                               const lw_torch_type *result) {
    if (lw_is_listed(node->function, conversions)) {
        return given->dtype == result->dtype && lw_torch_lie_alike(given, result) &&
               !is_set(node, "copy");
    }
    return lw_is_listed(node->function, same) ||
           (lw_is_listed(node->function, dropouts) && !is_set(node, "train"));
}

/* A reshape that copies gives a contiguous tensor from one that is not. */
static bool gives_a_view(const lw_torch_node *node, const lw_torch_type *given,
                         const lw_torch_type *result) {
    if (lw_is_listed(node->function, reshapes)) {
        return lw_torch_is_contiguous(given) || !lw_torch_is_contiguous(result);
    }
    return lw_is_listed(node->function, views);
}

static lw_torch_value *owner_of(lw_torch_value *value) {
    return value->owner != NULL ? value->owner : value;
}

static lw_status note_write(lw_torch_reader *reader, const lw_torch_node *node,
                            lw_torch_value *written) {
    lw_torch_value *owner = owner_of(written);
    const lw_tensor *first = lw_builder_find_tensor(reader->builder, owner->name);
    if (first != NULL && first->role == LW_TENSOR_CONSTANT) {
        reader->builder->network->lost_state = first->name;
    }
    written->tensor = node->results[0].tensor;
    written->writes_seen = ++owner->writes_seen;
    if (written == owner || written->is_whole) {
        owner->tensor = written->tensor;
        owner->first_pending = NULL;
        return LW_OK;
    }
    lw_torch_write *write = NULL;
    LW_TORCH_ALLOCATE(reader, write, 1);
    *write = (lw_torch_write){.view = written, .tensor = written->tensor, .node = node};
    *(owner->first_pending != NULL ? &owner->last_pending->next : &owner->first_pending) = write;
    owner->last_pending = write;
    return LW_OK;
}

lw_status lw_torch_define(lw_torch_reader *reader, lw_torch_node *node, size_t place,
                          lw_torch_value **value) {
    const lw_torch_result *result = &node->results[place];
    bool has_operand = node->argument_count > 0 && node->arguments[0].count == 1;
    lw_torch_value *given = has_operand ? node->arguments[0].items[0].value : NULL;
    bool is_same = given != NULL && gives_its_argument(node, &given->type, &result->type);
    bool is_view = is_same || (given != NULL && gives_a_view(node, &given->type, &result->type));
    if (given != NULL && !is_view && node->is_in_place && place == 0) {
        *value = given;
        return note_write(reader, node, given);
    }
    LW_TORCH_ALLOCATE(reader, *value, 1);
    lw_torch_value *made = *value;
    *made =
        (lw_torch_value){.name = result->tensor, .type = result->type, .tensor = result->tensor};
    if (is_view) {
        made->parent = given;
        made->owner = owner_of(given);
        made->view = is_same ? NULL : node;
        made->place = place;
        made->depth = given->depth + 1;
        made->is_whole = is_same && (given->owner == NULL || given->is_whole);
        made->writes_seen = made->owner->writes_seen;
    }
    return LW_OK;
}

static lw_status new_name(lw_torch_reader *reader, const char *stem, const char **name) {
    size_t number = 1;
    do {
        LW_TORCH_FORMAT(reader, *name, "%s@%zu", stem, number);
        /* Tensors are numbered as they are added, so this number is not tried twice. */
        number = number == 1 ? reader->builder->network->tensors.count + 2 : number + 1;
    } while (lw_builder_find_tensor(reader->builder, *name) != NULL);
    return LW_OK;
}

/* Takes the view that made a value from its parent, of another tensor. */
static lw_status view_again(lw_torch_reader *reader, const lw_torch_value *value,
                            const char **tensor) {
    if (value->view == NULL) {
        return LW_OK;
    }
    lw_torch_node node = *value->view;
    node.arguments[0].items[0].tensor = *tensor;
    LW_TORCH_ALLOCATE(reader, node.results, node.result_count);
    for (size_t i = 0; i < node.result_count; i++) {
        lw_torch_result *result = &node.results[i];
        *result = value->view->results[i];
        LW_TRY(result->key != NULL ? new_name(reader, result->tensor, &result->tensor) : LW_OK);
    }
    *tensor = node.results[value->place].tensor;
    node.name = *tensor;
    return lw_torch_add_node(reader, &node);
}

static lw_status require_few_views(lw_torch_reader *reader, const lw_torch_value *value) {
    if (value->depth > MOST_VIEWS) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT,
                       "\"%s\" is changed in place through over %d views", value->name, MOST_VIEWS);
    }
    return LW_OK;
}

/* The same for all the views that lead to a value from its owner. */
static lw_status follow_views(lw_torch_reader *reader, const lw_torch_value *value,
                              const char **tensor) {
    if (value->parent == NULL) {
        return LW_OK;
    }
    LW_TRY(require_few_views(reader, value));
    LW_TRY(follow_views(reader, value->parent, tensor));
    return view_again(reader, value, tensor);
}

static lw_status write_back(lw_torch_reader *reader, lw_torch_value *owner,
                            const lw_torch_write *write) {
    const char *name = NULL;
    LW_TRY(new_name(reader, owner->name, &name));
    const char *inputs[] = {owner->tensor, write->tensor};
    lw_draft draft = lw_torch_new_draft(reader, write->node);
    draft.name = name;
    draft.type = "write_back";
    draft.inputs = (lw_names){inputs, LW_COUNT(inputs)};
    draft.outputs = (lw_names){&name, 1};
    lw_draft_begin_body(&draft);
    const char *places = lw_torch_step_places(&draft, owner->tensor);
    LW_TRY(draft.status);
    LW_TRY(follow_views(reader, write->view, &places));
    const char *result =
        lw_torch_step_write(&draft, owner->tensor, places, write->tensor, LW_COMBINE_REPLACE);
    lw_draft_end_body(&draft, LW_NAMES(result));
    owner->tensor = name;
    return lw_draft_add(&draft);
}

lw_status lw_torch_refresh(lw_torch_reader *reader, lw_torch_value *value) {
    if (value->owner == NULL) {
        for (; value->first_pending != NULL; value->first_pending = value->first_pending->next) {
            LW_TRY(write_back(reader, value, value->first_pending));
        }
        return LW_OK;
    }
    if (value->writes_seen == value->owner->writes_seen) {
        return LW_OK;
    }
    LW_TRY(require_few_views(reader, value));
    LW_TRY(lw_torch_refresh(reader, value->parent));
    value->writes_seen = value->owner->writes_seen;
    value->tensor = value->parent->tensor;
    return view_again(reader, value, &value->tensor);
}
