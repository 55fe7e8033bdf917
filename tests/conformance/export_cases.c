/* Exports each FOLDER/model.onnx in place, in one process, since there are thousands.
 *
 * Usage: export-cases OPSET FOLDER... Prints the path, a tab and the error for each that fails. */
#include <layerwalk/export.h>

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    for (int i = 2; i < count; i++) {
        lw_export_options options = {.opset = (int)strtol(arguments[1], NULL, 10)};
        lw_text paths[2] = {0};
        lw_text_format(&paths[0], "%s/model.onnx", arguments[i]);
        lw_text_format(&paths[1], "%s/exported.onnx", arguments[i]);
        lw_error error = {0};
        lw_network *network = NULL;
        if (lw_network_load(lw_text_string(&paths[0]), NULL, &network, &error) != LW_OK ||
            lw_export(network, &options, lw_text_string(&paths[1]), &error) != LW_OK ||
            rename(lw_text_string(&paths[1]), lw_text_string(&paths[0])) != 0) {
            printf("%s\t%s\n", arguments[i], error.message);
        }
        lw_network_free(network);
        lw_text_free(&paths[0]);
        lw_text_free(&paths[1]);
    }
    return count > 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
