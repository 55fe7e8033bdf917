/* The engine of a build without Arm NN, which has no C interface to look for at run time. */
#include "backends/armnn/engine.h"

static lw_status explain(lw_error *error) {
    return LW_FAIL(error, LW_ERROR_BACKEND,
                   "Layerwalk was built without Arm NN 20.08; on Debian 12, run `apt install g++ "
                   "libarmnn-dev libarmnntfliteparser-dev libarmnn-cpuref-backend22`, and build "
                   "it again in a new folder");
}

lw_status armnn_probe(const char **version, const char **devices, lw_error *error) {
    *version = NULL;
    *devices = NULL;
    return explain(error);
}

lw_status armnn_open(const armnn_request *request, armnn_session **session, lw_error *error) {
    (void)request;
    *session = NULL;
    return explain(error);
}

lw_status armnn_run(armnn_session *session, const lw_array *inputs, const lw_array **outputs,
                    lw_error *error) {
    (void)session;
    (void)inputs;
    *outputs = NULL;
    return explain(error);
}

void armnn_close(armnn_session *session) {
    (void)session;
}
