/* Which characters beyond ASCII a name may have. */
#ifndef DBQUEUE_LETTERS_H
#define DBQUEUE_LETTERS_H

#include "mb/pg_wchar.h"

/* Is a code point beyond ASCII a letter, a digit, or a mark that goes with a letter? */
extern bool is_letter(pg_wchar code_point);

#endif
