/* libFuzzer's entry points. $LAYERWALK_FUZZ_TARGET names the target. */
#include "targets.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static fuzz_target *target;
    if (target == NULL) {
        const char *name = getenv("LAYERWALK_FUZZ_TARGET");
        target = fuzz_open(name != NULL ? name : "onnx");
    }
    target(data, size);
    return 0;
}
