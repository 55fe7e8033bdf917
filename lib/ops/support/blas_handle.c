/* A library that only depends on OpenBLAS. Tools that gather a program's libraries follow such
 * dependencies, and rename what they find, so product.c opens this in place of OpenBLAS itself. */
void openblas_set_num_threads(int count);

void (*const lw_blas_handle)(int) = openblas_set_num_threads;
