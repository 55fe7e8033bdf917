/* Runs one suite, and reports in the Test Anything Protocol. */
#include "support.h"

#include <stdlib.h>

int main(void) {
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 120);
    tcase_add_unchecked_fixture(tests, scratch_create, scratch_remove);
    add_tests(tests);
    Suite *suite = suite_create("layerwalk");
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
