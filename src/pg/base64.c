/* Passing long data through PostgreSQL's base64, a piece at a time. */
#include "pg/base64.h"

#include "common/base64.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

/* A multiple of 3, so that only the last piece is padded. */
#define PIECE_WORDS 3072
#define PIECE_BYTES (PIECE_WORDS * sizeof(uint64))

/* Swap the doubles of a piece that starts at this offset, either way. */
static void swap_doubles(uint64 *piece, size_t offset, size_t doubles)
{
    for (size_t i = 0; i < PIECE_WORDS && offset + i * sizeof(uint64) < doubles; i++)
        piece[i] = pg_hton64(piece[i]);
}

void base64_write(const char *data, size_t doubles, size_t plain, char *letters)
{
    uint64 piece[PIECE_WORDS] = {0};

    for (size_t done = 0; done < doubles + plain; done += PIECE_BYTES) {
        const size_t bytes = Min(PIECE_BYTES, doubles + plain - done);

        CHECK_FOR_INTERRUPTS();
        memcpy(piece, data + done, bytes);
        swap_doubles(piece, done, doubles);
        letters += pg_b64_encode((void *)piece, (int)bytes, letters, (int)base64_length(bytes));
    }
}

bool base64_read(const char *letters, size_t doubles, size_t plain, char *data)
{
    uint64 piece[PIECE_WORDS] = {0};

    for (size_t done = 0; done < doubles + plain; done += PIECE_BYTES) {
        const size_t bytes = Min(PIECE_BYTES, doubles + plain - done);

        CHECK_FOR_INTERRUPTS();
        if (pg_b64_decode(letters + base64_length(done), (int)base64_length(bytes), (void *)piece,
                          PIECE_BYTES) != (int)bytes)
            return false;
        swap_doubles(piece, done, doubles);
        memcpy(data + done, piece, bytes);
    }
    return true;
}
