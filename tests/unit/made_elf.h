/* Small x86-64 ELF files, made by code. */
#pragma once

#include "binary/unwind/unwind_table.h"

/* Where the code is. Every other offset here counts from there. */
#define MADE_OFFSET 0x1000
#define MADE_ADDRESS 0x401000

struct made_bytes {
	VECTOR(uint8_t) list;
};

struct made_elf {
	uint64_t code_size; /* what `code` leaves of it is zero */
	struct made_bytes code;
	struct made_bytes frames;
	struct made_bytes symbols;
	uint64_t plt_start, plt_size;
	uint64_t go_data_start, go_data_size; /* where Go's moduledata is looked for */
	struct cursor relocations;
	uint64_t entry;	  /* an address */
	uint16_t machine; /* 0 for x86-64 */
	bool library;
	bool debug_frame; /* rather than .eh_frame */
	bool signal_frames;
};

void made_elf_deinit(struct made_elf *elf);
#define AUTO_MADE_ELF CLEANUP(made_elf_deinit) struct made_elf

void made_elf_put_code(struct made_elf *elf, uint64_t start, struct cursor code);
void made_elf_add_symbol(struct made_elf *elf, uint64_t start);

/* Adds CFI. `program` starts from CFA = rsp + 8, with the return address below that. */
void made_elf_add_function(struct made_elf *elf, uint64_t start, uint64_t size,
			   struct cursor program);

/* Returns a descriptor, which the caller closes. */
int made_elf_write(const struct made_elf *elf);

struct error *table_try_file(int fd, struct unwind_table **result);
/* These two fail the test if there is no table. */
struct unwind_table *table_of_file(int fd);
struct unwind_table *made_elf_table(const struct made_elf *elf);
