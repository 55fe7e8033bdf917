/* Writing a fault as a folder that a runtime's maker can run. */
#include "jobs/exercise/ledger.h"
#include "jobs/test_folder.h"
#include "report/exercise.h"

#include <layerwalk/export.h>
#include <layerwalk/output.h>
#include <layerwalk/source.h>

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

typedef struct delivery {
    const lw_workshop *workshop;
    const lw_specimen *specimen;
    const lw_exercise_fault *fault;
    lw_arena arena;
} delivery;

lw_status lw_prepare_folder(const lw_exercise_options *options, lw_error *error) {
    if (options->folder == NULL) {
        return LW_OK;
    }
    LW_TRY(options->shard_count > 1 ? LW_OK : lw_require_empty_folder(options->folder, error));
    return mkdir(options->folder, ACCESSPERMS) == 0 || errno == EEXIST
               ? LW_OK
               : LW_FAIL(error, LW_ERROR_IO, "cannot create %s: %s", options->folder,
                         strerror(errno));
}

static lw_status fill(void *context, const char *folder, lw_error *error) {
    delivery *self = context;
    const lw_network *network = self->specimen->network;
    const char *model = lw_arena_format(&self->arena, "%s/model.onnx", folder);
    const char *readme = lw_arena_format(&self->arena, "%s/README.txt", folder);
    LW_TRY(model != NULL && readme != NULL ? LW_OK : LW_NO_MEMORY(error));
    lw_export_options as_it_is = {.opset = lw_network_get_source(network)->opset};
    LW_TRY(lw_export(network, &as_it_is, model, error));
    LW_TRY(lw_write_test_data(network, &self->specimen->feed, folder, error));
    lw_output output;
    LW_TRY(lw_output_open(&output, readme, error));
    const char *backend = self->workshop->options->backend;
    return lw_output_close(
        &output, lw_write_fault_readme(self->fault, backend, output.stream, error), error);
}

lw_status lw_deliver_fault(const lw_workshop *workshop, const lw_specimen *specimen,
                           const lw_exercise_fault *fault) {
    delivery self = {workshop, specimen, fault, {0}};
    lw_status status = lw_fill_folder(fault->folder, fill, &self, workshop->error);
    lw_arena_free(&self.arena);
    return status;
}
