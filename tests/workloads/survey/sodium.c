/* libsodium's main primitives, in equal shares of CPU time. */
#include <sodium.h>

#include "../workload.h"

#define SECONDS_EACH 0.25

static unsigned char data[1 << 16], sealed[sizeof(data) + 64], nonce[32], public[32], secret[64];

static FRAME void work(void)
{
	crypto_sign_keypair(public, secret);
	for_cpu_seconds(SECONDS_EACH)
		crypto_sign_detached(sealed, NULL, data, 64, secret);
	for_cpu_seconds(SECONDS_EACH)
		REQUIRE(!crypto_scalarmult(sealed, secret, public));
	for_cpu_seconds(SECONDS_EACH)
		crypto_secretbox_easy(sealed, data, sizeof(data), nonce, secret);
	for_cpu_seconds(SECONDS_EACH)
		crypto_stream_chacha20(sealed, sizeof(data), nonce, secret);
	for_cpu_seconds(SECONDS_EACH)
		crypto_generichash(sealed, 32, data, sizeof(data), NULL, 0);
	for_cpu_seconds(SECONDS_EACH)
		REQUIRE(!crypto_pwhash(sealed, 32, "word", 4, nonce, 2, 1 << 22,
				       crypto_pwhash_ALG_DEFAULT));
}

int main(void)
{
	REQUIRE(sodium_init() >= 0);
	work();
	return 0;
}
