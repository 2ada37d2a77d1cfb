/* Classifies an instruction by its mnemonic, for the decoders. */
#pragma once

#include "binary/decode/instruction.h"

/* Mnemonics come in families, which share their first letters. */
struct mnemonic_family {
	const char *stems; /* separated by spaces; one that ends in '$' is a whole mnemonic */
	enum operation operation;
};

bool mnemonic_is_among(const char *mnemonic, const char *stems);

/* The operation of the first family that has the mnemonic, or OPERATION_OTHER. */
enum operation mnemonic_operation(const char *mnemonic, const struct mnemonic_family *families,
				  size_t count);
