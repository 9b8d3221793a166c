/* Reading and writing a temporary file in pieces. */
#include "pg/temp_file.h"

#include "miscadmin.h"
#include "utils/wait_event.h"

#define PIECE_BYTES ((size_t)2 << 20)

void temp_file_transfer(File file, off_t offset, void *memory, size_t bytes, bool writes)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        const int piece = (int)Min(PIECE_BYTES, bytes - done);
        const off_t position = offset + (off_t)done;
        char *place = (char *)memory + done;

        CHECK_FOR_INTERRUPTS();
        if ((writes ? FileWrite(file, place, piece, position, WAIT_EVENT_BUFFILE_WRITE)
                    : FileRead(file, place, piece, position, WAIT_EVENT_BUFFILE_READ)) != piece)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not %s a temporary file: %m", writes ? "write to" : "read"));
    }
}
