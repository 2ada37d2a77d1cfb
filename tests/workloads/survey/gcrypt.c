/* Hashes, ciphers and big numbers, in equal shares of CPU time. */
#include <gcrypt.h>

#include "../workload.h"

#define SECONDS_EACH 0.12

static unsigned char data[1 << 16], digest[64];

static FRAME void hash(int algorithm)
{
	for_cpu_seconds(SECONDS_EACH)
		gcry_md_hash_buffer(algorithm, digest, data, sizeof(data));
}

static FRAME void encipher(int algorithm, int mode)
{
	gcry_cipher_hd_t cipher;

	REQUIRE(!gcry_cipher_open(&cipher, algorithm, mode, 0));
	REQUIRE(!gcry_cipher_setkey(cipher, digest, gcry_cipher_get_algo_keylen(algorithm)));
	for_cpu_seconds(SECONDS_EACH)
		REQUIRE(!gcry_cipher_encrypt(cipher, data, sizeof(data), NULL, 0));
	gcry_cipher_close(cipher);
}

static FRAME void exponentiate(void)
{
	gcry_mpi_t base = gcry_mpi_new(0), modulus = gcry_mpi_new(0), power = gcry_mpi_new(0);

	gcry_mpi_randomize(base, 2040, GCRY_WEAK_RANDOM);
	gcry_mpi_randomize(modulus, 2048, GCRY_WEAK_RANDOM);
	for_cpu_seconds(SECONDS_EACH)
		gcry_mpi_powm(power, base, base, modulus);
}

static FRAME void work(void)
{
	static const int hashes[] = { GCRY_MD_SHA1,	GCRY_MD_SHA256,	     GCRY_MD_SHA512,
				      GCRY_MD_SHA3_256, GCRY_MD_BLAKE2B_512, GCRY_MD_WHIRLPOOL };
	static const int ciphers[] = { GCRY_CIPHER_AES256, GCRY_CIPHER_CAMELLIA256,
				       GCRY_CIPHER_SERPENT256, GCRY_CIPHER_TWOFISH };

	for (size_t i = 0; i < sizeof(hashes) / sizeof(*hashes); i++)
		hash(hashes[i]);
	for (size_t i = 0; i < sizeof(ciphers) / sizeof(*ciphers); i++)
		encipher(ciphers[i], GCRY_CIPHER_MODE_CTR);
	encipher(GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_GCM);
	encipher(GCRY_CIPHER_CHACHA20, GCRY_CIPHER_MODE_POLY1305);
	exponentiate();
	KEEP_FRAME();
}

int main(void)
{
	REQUIRE(gcry_check_version(NULL));
	work();
	return 0;
}
