/*
 * Call frame information: the functions that .eh_frame and .debug_frame describe, and the rows
 * that their programs yield.
 *
 * libdw splits the sections into entries, but we run the programs ourselves. Its
 * dwarf_cfi_addrframe() starts a function's program again for each row, which is quadratic, and
 * an untrusted file chooses how long a program is.
 */
#pragma once

#include "base/cursor.h"
#include "binary/elf/elf_file.h"
#include "unwind_arch.h"

/* A DWARF expression, in the bytes of the ELF file. */
struct cfi_expression {
	const uint8_t *bytes;
	uint32_t size;
};

/* How to find the value that a register had in the caller. */
struct cfi_recovery {
	enum {
		CFI_UNCHANGED,
		CFI_UNDEFINED,
		CFI_AT_OFFSET, /* saved at CFA + operand */
		CFI_IS_OFFSET,
		CFI_IN_REGISTER,
		CFI_AT_EXPRESSION,
		CFI_IS_EXPRESSION,
	} kind;
	int64_t operand;
	struct cfi_expression expression;
};

struct cfi_row {
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct cfi_expression cfa_expression; /* when it has bytes, it replaces the two above */
	struct cfi_recovery registers[UNWIND_REGISTER_COUNT];
	bool signal_frame;
};

struct cfi_function {
	uint64_t start;
	uint64_t end;
	const uint8_t *program;
	uint32_t program_size;
	uint32_t cie; /* the index of its common information entry (CIE) */
};

struct cfi_cie;

struct cfi {
	VECTOR(struct cfi_function) functions; /* sorted by start */
	VECTOR(struct cfi_cie) cies;
};

/* Never fails: what is broken or past a limit is left out. The result points into `file`. */
struct cfi *cfi_read(const struct elf_file *file);
void cfi_destroy(struct cfi *cfi);
DEFINE_AUTO(cfi)

const struct cfi_function *cfi_function_at(const struct cfi *cfi, uint64_t address);

typedef void cfi_row_visitor(void *context, uint64_t start, uint64_t end,
			     const struct cfi_row *row);

/* Visits the function's rows in order of address, up to the first broken instruction. */
void cfi_visit_rows(const struct cfi *cfi, const struct cfi_function *function,
		    cfi_row_visitor *visit, void *context);
