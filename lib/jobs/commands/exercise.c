/* layerwalk exercise */
#include "jobs/commands/commands.h"
#include "jobs/commands/inputs.h"
#include "jobs/commands/progress.h"
#include "jobs/commands/traces.h"
#include "jobs/commands/verdict.h"

#include <layerwalk/exercise.h>
#include <layerwalk/output.h>
#include <layerwalk/report.h>

static const lw_command_option backend_option = {
    .name = "backend",
    .letter = 'b',
    .value = "BACKEND",
    .help = "The backend to test, which must read ONNX: NAME[:OPTION=VALUE,...].",
    .required = true,
};
static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "DIR",
    .help = "A new folder, for a small model of each fault.",
    .required = true,
};
static const lw_command_option cases_option = {
    .name = "cases",
    .value = "N",
    .help = "How many models to make (default: 1000).",
};
static const lw_command_option first_option = {
    .name = "first",
    .value = "N",
    .help = "The number of the first case (default: 0).",
};
static const lw_command_option seed_option = {
    .name = "seed",
    .value = "N",
    .help = "Another seed gives other cases (default: 0).",
};
static const lw_command_option like_option = {
    .name = "like",
    .value = "MODEL",
    .help = "Make the cases of this model's layers.",
};
static const lw_command_option spec_option = {
    .name = "spec",
    .value = "SPEC.xml",
    .help = "Make only cases that this specification's rules allow.",
};
static const lw_command_option shard_option = {
    .name = "shard",
    .value = "I/N",
    .help = "Run only the Ith of N shares of the cases, from 1. Shards may share DIR.",
};
static const lw_command_option timeout_option = {
    .name = "timeout",
    .value = "SECONDS",
    .help = "After how long a silence the runtime has hung (default: 30).",
};

typedef struct exercising {
    lw_network *like;
    lw_specification *specification;
    lw_exercise_result *result;
} exercising;

static lw_status read_numbers(const lw_request *request, lw_exercise_options *options,
                              lw_error *error) {
    int64_t cases = 0;
    int64_t first = 0;
    int64_t seed = 0;
    LW_TRY(lw_request_integer(request, &cases_option, 1, &cases, error));
    LW_TRY(lw_request_integer(request, &first_option, 0, &first, error));
    LW_TRY(lw_request_integer(request, &seed_option, 0, &seed, error));
    options->case_count = (size_t)cases;
    options->first_case = (size_t)first;
    options->seed = (uint64_t)seed;
    LW_TRY(lw_read_timeout(request, &timeout_option, &options->timeout, error));
    return lw_read_shard(request, &shard_option, &options->shard, &options->shard_count, error);
}

static lw_status write_junit(const char *path, const lw_exercise_result *result, lw_error *error) {
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    return lw_output_close(&output, lw_report_exercise_junit(result, output.stream, error), error);
}

static lw_status exercise(const lw_request *request, exercising *self, lw_error *error) {
    const char *like = lw_request_value(request, &like_option, 0);
    const char *spec = lw_request_value(request, &spec_option, 0);
    const char *junit = lw_request_value(request, &lw_junit_option, 0);
    const lw_console *console = &request->console;
    lw_task_progress progress = {request, .task = "exercising"};
    lw_exercise_options options = {
        .backend = lw_request_value(request, &backend_option, 0),
        .folder = lw_request_value(request, &output_option, 0),
        .allow_unjudged = lw_request_count(request, &lw_allow_unjudged_option) > 0,
        .caller = request->caller,
        .progress = lw_judging_progress(&progress),
    };
    LW_TRY(read_numbers(request, &options, error));
    LW_TRY(like != NULL ? lw_load_model(request, like, &self->like, error) : LW_OK);
    LW_TRY(like != NULL && junit != NULL ? lw_protect_model(self->like, junit, error) : LW_OK);
    LW_TRY(spec != NULL ? lw_specification_load(spec, &self->specification, error) : LW_OK);
    if (spec != NULL && junit != NULL && lw_same_file(spec, junit)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is the specification; choose another output",
                       junit);
    }
    options.like = self->like;
    options.specification = self->specification;
    LW_TRY(lw_exercise(&options, &self->result, error));
    LW_TRY(console->json != NULL ? lw_report_exercise_json(self->result, console->json, error)
                                 : LW_OK);
    LW_TRY(console->text != NULL ? lw_report_exercise(self->result, console->text, error) : LW_OK);
    return junit != NULL ? write_junit(junit, self->result, error) : LW_OK;
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    exercising self = {0};
    lw_status status = exercise(request, &self, error);
    *differ = status == LW_OK && self.result->fault_count > 0;
    lw_exercise_free(self.result);
    lw_specification_free(self.specification);
    lw_network_free(self.like);
    return status;
}

const lw_command lw_exercise_command = {
    .name = "exercise",
    .operands = "",
    .summary = "Test a backend on small generated models, and cut out each fault.",
    .examples = "  layerwalk exercise -b onnxruntime --cases 200 -o faults\n"
                "  layerwalk exercise -b openvino --like model.onnx --cases 20 -o faults\n",
    .options = (const lw_command_option *const[]){&backend_option, &output_option, &cases_option,
                                                  &first_option, &seed_option, &like_option,
                                                  &lw_weights_option, &spec_option, &shard_option,
                                                  &timeout_option, &lw_allow_unjudged_option,
                                                  &lw_json_option, &lw_junit_option, NULL},
    .run = run,
};
