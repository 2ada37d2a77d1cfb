/* OpenSSL's hashes, ciphers and key generation, in equal shares of CPU time. */
#include <openssl/evp.h>

#include "../workload.h"

#define SECONDS_EACH 0.15

static unsigned char data[1 << 16], key[64];

static FRAME void work(void)
{
	static const char *const hashes[] = { "SHA1", "SHA256", "SHA512", "SHA3-256" };
	static const char *const ciphers[] = { "AES-256-GCM", "AES-128-CBC", "ChaCha20-Poly1305" };
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int size;

	for (size_t i = 0; i < sizeof(hashes) / sizeof(*hashes); i++) {
		for_cpu_seconds(SECONDS_EACH)
			REQUIRE(EVP_Q_digest(NULL, hashes[i], NULL, data, sizeof(data), key, NULL));
	}
	for (size_t i = 0; i < sizeof(ciphers) / sizeof(*ciphers); i++) {
		REQUIRE(EVP_EncryptInit(context, EVP_get_cipherbyname(ciphers[i]), key, key));
		for_cpu_seconds(SECONDS_EACH)
			REQUIRE(EVP_EncryptUpdate(context, data, &size, data, sizeof(data)));
	}
	for_cpu_seconds(SECONDS_EACH)
		EVP_PKEY_free(EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)2048));
	for_cpu_seconds(SECONDS_EACH)
		EVP_PKEY_free(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
	for_cpu_seconds(SECONDS_EACH)
		EVP_PKEY_free(EVP_PKEY_Q_keygen(NULL, NULL, "X25519"));
}

int main(void)
{
	work();
	return 0;
}
