#include "binary/decode/mnemonics.h"

bool mnemonic_is_among(const char *mnemonic, const char *stems)
{
	while (*stems) {
		size_t length = strcspn(stems, " $");

		if (*stems == *mnemonic && !strncmp(mnemonic, stems, length) &&
		    (stems[length] != '$' || !mnemonic[length]))
			return true;
		stems += length + strspn(stems + length, " $");
	}
	return false;
}

enum operation mnemonic_operation(const char *mnemonic, const struct mnemonic_family *families,
				  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (mnemonic_is_among(mnemonic, families[i].stems))
			return families[i].operation;
	}
	return OPERATION_OTHER;
}
