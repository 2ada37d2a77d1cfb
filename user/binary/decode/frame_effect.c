#include <elf.h>

#include "binary/decode/frame_effect_backend.h"

struct effect_decoder *effect_decoder_create(unsigned int machine, size_t code_size)
{
	return machine == EM_AARCH64 ? effect_decoder_aarch64_create() :
				       effect_decoder_x86_64_create(code_size);
}

void effect_decoder_destroy(struct effect_decoder *decoder)
{
	free(decoder);
}

void effect_decoder_decode(struct effect_decoder *decoder, struct cursor code, uint64_t address,
			   struct frame_effect *effect)
{
	decoder->decode(decoder, code, address, effect);
}
