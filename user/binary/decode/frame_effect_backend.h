/* Private to the frame_effect files: what each architecture provides. */
#pragma once

#include "binary/decode/frame_effect.h"

/* The start of one allocation, which the architecture may extend. */
struct effect_decoder {
	void (*decode)(struct effect_decoder *decoder, struct cursor code, uint64_t address,
		       struct frame_effect *effect);
};

struct effect_decoder *effect_decoder_x86_64_create(size_t code_size);
struct effect_decoder *effect_decoder_aarch64_create(void);
