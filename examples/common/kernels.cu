/* Compiled once for each example, with that example's folder on the include path. */
#include <kernels.h>
