/* Every hash and authenticated cipher that nettle lists, in equal shares of CPU time. */
#include <nettle/nettle-meta.h>

#include "../workload.h"

#define SECONDS_EACH 0.07

static uint8_t data[1 << 16];
static _Alignas(64) char context[1 << 14];

static FRAME void work(void)
{
	for (const struct nettle_hash *const *hash = nettle_get_hashes(); *hash; hash++) {
		(*hash)->init(context);
		for_cpu_seconds(SECONDS_EACH)
			(*hash)->update(context, sizeof(data), data);
	}
	for (const struct nettle_aead *const *aead = nettle_get_aeads(); *aead; aead++) {
		(*aead)->set_encrypt_key(context, data);
		(*aead)->set_nonce(context, data);
		for_cpu_seconds(SECONDS_EACH)
			(*aead)->encrypt(context, sizeof(data), data, data);
	}
}

int main(void)
{
	work();
	return 0;
}
