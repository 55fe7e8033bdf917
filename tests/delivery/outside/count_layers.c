/* A stranger's program: prints how many layers a model has. */
#include <layerwalk/network.h>

#include <stdio.h>

int main(int count, char **words) {
    lw_network *network = NULL;
    lw_error error;
    if (count != 2 || lw_network_load(words[1], NULL, &network, &error) != LW_OK) {
        return 2;
    }
    printf("%zu\n", lw_network_layer_count(network));
    lw_network_free(network);
    return 0;
}
