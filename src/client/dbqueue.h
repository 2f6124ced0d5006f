#ifndef DBQUEUE_H
#define DBQUEUE_H

__attribute__((visibility("default"))) const char *dbqueue_version(void);

#endif
