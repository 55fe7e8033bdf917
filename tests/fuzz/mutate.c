/* The quick pass: gives a target each file, and then seeded mutations of it. Needs no libFuzzer.
 *
 * Usage: fuzz-quickly TARGET MUTATIONS FILE...
 * It prints how many files and how many mutations were understood. */
#include "targets.h"

#include "base/mapping.h"
#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void mutate(uint8_t *data, size_t *size, lw_random *random) {
    static const uint8_t edges[] = {0, 1, 2, 3, 0x7f, 0x80, 0xff, '0', '9', '-'};
    size_t place = lw_random_bits(random) % *size;
    uint64_t bits = lw_random_bits(random);
    switch (lw_random_bits(random) % 16) {
    case 0:
        *size = place + 1;
        break;
    case 1:
        memset(data + place, 0xff, *size - place < 8 ? *size - place : 8);
        break;
    case 2:
    case 3:
        data[place] = data[bits % *size];
        break;
    default:
        data[place] = bits % 2 != 0 ? edges[bits / 2 % sizeof edges]
                                    : (uint8_t)(data[place] ^ 1U << bits / 2 % 8);
    }
}

static size_t try_mutations(fuzz_target *target, lw_bytes seed, size_t count) {
    uint8_t *data = malloc(seed.size + 1);
    size_t understood = 0;
    for (size_t round = 0; data != NULL && seed.size > 0 && round < count; round++) {
        lw_random random = lw_random_stream(round, "mutation");
        size_t size = seed.size;
        memcpy(data, seed.data, size);
        for (size_t change = 0; change <= round % 3; change++) {
            mutate(data, &size, &random);
        }
        understood += target(data, size);
    }
    free(data);
    return understood;
}

int main(int count, char **words) {
    if (count < 4) {
        return 2;
    }
#ifndef LW_SANITISED
    /* Large allocations fail, as ASan's options make them. */
    setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30});
#endif
    fuzz_target *target = fuzz_open(words[1]);
    size_t files = 0;
    size_t mutations = 0;
    for (int i = 3; i < count; i++) {
        lw_bytes seed;
        lw_error error;
        fprintf(stderr, "%s\n", words[i]);
        if (lw_file_map(words[i], &seed, &error) != LW_OK || seed.size == 0) {
            return 2;
        }
        files += target(seed.data, seed.size);
        mutations += try_mutations(target, seed, strtoul(words[2], NULL, 10));
        lw_file_unmap(&seed);
    }
    printf("%zu %zu\n", files, mutations);
    return 0;
}
