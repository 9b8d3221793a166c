/* Large reads and writes of a temporary file.  BufFile would make a system call for every 8 kB. */
#ifndef PG_TEMP_FILE_H
#define PG_TEMP_FILE_H

#include "postgres.h"

#include "storage/fd.h"

/*
 * Write so many bytes at an offset, or read them.  It can be cancelled; falling short is an error.
 */
void temp_file_transfer(File file, off_t offset, void *memory, size_t bytes, bool writes);

#endif
