/*
 * conda-forge's server headers include xlocale.h, which glibc dropped in 2.26. This directory is
 * searched last, so a real one wins.
 */
#include <locale.h>
