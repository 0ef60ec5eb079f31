#include "base/checksum.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>

static EVP_MD *algorithms[2];

/* OpenSSL would otherwise look the algorithm up for every text, which takes longer than hashing a key. */
static void fetch_algorithms(void)
{
    algorithms[CHECKSUM_MD5] = EVP_MD_fetch(NULL, "MD5", NULL);
    algorithms[CHECKSUM_SHA1] = EVP_MD_fetch(NULL, "SHA1", NULL);
}

struct slice checksum_of(enum checksum_kind kind, struct slice text, char room[MAX_CHECKSUM_SIZE])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned size;
    pthread_once(&once, fetch_algorithms);
    if (!EVP_Digest(text.data, text.size, (uint8_t *)room, &size, algorithms[kind], NULL))
        abort();
    return (struct slice){room, size};
}
